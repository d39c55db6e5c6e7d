# @package _global_
# Imitation, and a reward for progress along the demo. The paper used neither.
preset: guided
total_frames: 10_000_000
observation:
  stack: 4
play:
  sticky: 0.25
reward:
  scale: 0.5
  failure: 0.5
curriculum:
  start_rule: failures
  power_on_share: 0.003
  window_frames: 96
  explore_frames: 0
tracking:
  enabled: true
  own_start_share: 0.7
  next_life_share: 0.3
  goal_frames: 224
imitation:
  weight: 0.1
  first_batches: 1000
  wait_frames: 400
policy:
  steps_back: [1, 3]
  scenes: 32
evaluation:
  share: 0.05
ppo:
  discount: 0.98
  entropy_weight: 0.01
  value_weight: 1
  final_learning_rate_share: 0.05
