# @package _global_
game: gravitar
