# @package _global_
# The backward algorithm on reward alone, sized for a CPU.
preset: backward
observation:
  stack: 2
policy:
  # With the background subtracted most of the input is zero, and the network skips that.
  scenes: 8
play:
  sticky: 0.25
curriculum:
  start_rule: segments
  # Few episodes are played, so most must start near the limit of what the agent can do.
  window_frames: 64
  retreat_frames: 16
  min_episodes: 16
  extra_frames_log: 4
  # Sticky actions cost time that the demo did not lose.
  allowed_lag: 100
