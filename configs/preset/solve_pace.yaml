# @package _global_
# `solve` in a game of turns: a reward for each turn, on top of the game's own, which comes late.
defaults: [solve_route, _self_]
observation:
  stack: 17
reward:
  clip: false
  scale: 1
  demo_value: 2
  progress: 1
curriculum:
  power_on_share: 0.05
  later_start_share: 0.7
policy:
  steps_back: [1, 4, 16]
  # A game with a pace byte has no rooms, and more backgrounds would only hold ghosts of sprites.
  scenes: 1
  all_scenes: false
  landmarks: false
imitation:
  weight: 0.05
  final_share: 0.3
vector:
  total_envs: 16
ppo:
  # One rollout holds a throw and its result. The critic is too slow to learn to link them.
  rollout_steps: 128
  minibatches: 8
  discount: 0.995
  gae_lambda: 0.99
  learning_rate: 0.0005
  entropy_weight: 0.003
  final_learning_rate_share: 0.2
