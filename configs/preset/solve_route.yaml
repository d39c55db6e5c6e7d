# @package _global_
# A round of `solve` along the demo's route: the parts of `guided` that ablations bore out.
defaults: [guided, _self_]
curriculum:
  # With fewer, an agent can pass each stretch from the demo's states and still lose its way.
  power_on_share: 0.02
policy:
  close_up: [32, 24]
  landmarks: true
  # A room that got its background only in a later round would look new to the agent.
  all_scenes: true
tracking:
  next_life_share: 0
  patience_frames: 240
  fail_at_penalty: true
imitation:
  # A longer loop is mostly a detour, and would teach the agent to leave the route.
  wait_frames: 128
ppo:
  discount: 0.99
