# @package _global_
game: montezuma_revenge
default_demo: montezuma-first-room.demo
