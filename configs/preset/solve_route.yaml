# @package _global_
# A round of `solve` along the demo's route: `guided`, set up to learn when to wait.
defaults: [guided, _self_]
observation:
  stack: 17
policy:
  # A look back of a second shows the phase of a slow hazard.
  steps_back: [1, 4, 16]
  close_up: [32, 24]
  landmarks: true
  # A room that got its background only in a later round would look new to the agent.
  all_scenes: true
tracking:
  delay_share: 0.4
  patience_frames: 240
  fail_at_penalty: true
ppo:
  discount: 0.99
