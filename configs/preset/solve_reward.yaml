# @package _global_
# A round of `solve` on the game's own reward. The demo gives starts, and imitation that fades.
defaults: [solve_route, _self_]
play:
  max_episode_frames: 4000
reward:
  clip: false
  scale: 1
  demo_value: 1
  # With no route to keep it going, an agent that paid for a death would learn to stand still.
  failure: 0
curriculum:
  power_on_share: 0.1
  later_start_share: 0.7
  allowed_lag: 4000
  extra_frames_log: 10
tracking:
  enabled: false
imitation:
  weight: 0.03
  final_share: 0
