# @package _global_
# A ball rolls from one corner of the large maze to the opposite one.
defaults: [environment, _self_]
env: PointMaze_Large-v3
reset_options:
  reset_cell: [1, 1]
  goal_cell: [7, 10]
