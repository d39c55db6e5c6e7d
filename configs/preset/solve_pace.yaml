# @package _global_
# A round of `solve` in a game of turns or gates. The sooner each count comes, the more it is worth.
defaults: [solve_route, _self_]
reward:
  progress: 1
  # The game's own reward comes too late to help, and in a race it would pay to fail.
  scale: 0.0001
curriculum:
  power_on_share: 0.05
  later_start_share: 0.7
imitation:
  weight: 0.005
  final_share: 0
ppo:
  gae_lambda: 0.95
  final_learning_rate_share: 0.2
