# @package _global_
# The backward algorithm on reward alone, sized for a CPU.
preset: backward
play:
  sticky: 0.25
curriculum:
  window_frames: 64
  threshold: 0.3
  retreat_frames: 16
  allowed_lag: 100
  extra_frames_log: 4
