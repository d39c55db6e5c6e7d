# @package _global_
observation:
  stack: 17
reward:
  # Clipped, each step against a log would cost as much as a death.
  clip: false
  scale: 0.00025
  failure: 2  # or a jump at a bad time pays better than a wait
tracking:
  delay_share: 0.4
  patience_frames: 240  # pits, jaws and vines make the player wait
  stray_frames: 8  # the game takes the life 140 frames after the fall
imitation:
  release_fire: true
  final_share: 0  # the demo's timing is safe in one phase of each hazard only
policy:
  # A frame 64 frames old shows how long a pit or a jaw has been shut.
  steps_back: [1, 3, 16]
  # Logs, jaws and vines can be anywhere on a screen, and each needs a jump timed to a few pixels.
  close_up: [32, 24]
  # The score, the lives and the clock.
  blind_spots: [[0, 0.16, 0, 1]]
ppo:
  discount: 0.99
  final_entropy_share: 0.2
