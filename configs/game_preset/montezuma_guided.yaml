# @package _global_
default_demo: montezuma-level-1.demo
policy:
  # The row of lives. Most training episodes have the demo's, and play from the game's start has fewer.
  blind_spots: [[0.065, 0.105, 0, 1]]
