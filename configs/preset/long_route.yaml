# @package _global_
# For routes so long that an agent will lose lives, and meet each timed hazard in any phase.
defaults: [guided, _self_]
observation:
  stack: 17
play:
  noop_max: 30
reward:
  failure: 1
curriculum:
  reward_start_share: 0.2
policy:
  # These show how long ago a gate or a floor last changed.
  steps_back: [1, 4, 8, 16]
  log_contrast: true
  close_up: [32, 24]
  landmarks: true
  all_scenes: true
tracking:
  delay_share: 0.4
  patience_frames: 240
imitation:
  # The demo never had to wait where the agent must.
  final_share: 0.1
evaluation:
  share: 0.03
ppo:
  discount: 0.99
