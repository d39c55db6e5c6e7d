# @package _global_
game: pong
