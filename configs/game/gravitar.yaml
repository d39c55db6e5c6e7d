# @package _global_
game: gravitar
default_demo: gravitar.demo
search:
  # The ship is small, so the screen must be finer than usual to show where it is.
  screen_width: 10
  screen_height: 14
  screen_shades: 32
  actions: [NOOP, FIRE, UP, DOWN, LEFT, RIGHT, LEFTFIRE, RIGHTFIRE]
  hold_frames: 12
  danger_frames: 80
  score_share: 0.7
