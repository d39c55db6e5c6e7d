# @package _global_
default_demo: montezuma-long.demo
policy:
  # The score and the lives, so that a level looks the same each time it comes round.
  blind_spots: [[0, 0.105, 0, 1]]
