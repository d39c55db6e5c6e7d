# @package _global_
# `solve` in a race: a reward for each gate. The discount makes the agent hurry.
defaults: [solve_pace, _self_]
reward:
  # The game's own reward is a cost of time, which an agent would escape by failing.
  demo_value: 0.0001
imitation:
  weight: 0.005
  final_share: 0
ppo:
  rollout_steps: 64
  minibatches: 4
  discount: 0.99
  gae_lambda: 0.95
  learning_rate: 0.001
  entropy_weight: 0.01
