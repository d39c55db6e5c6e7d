# @package _global_
# Any ALE game with no config of its own. The name comes from game=, the demo from demo=.
default_demo: null
search:
  cells: auto
  rollout_frames: 160
  wait_frames: 100
  score_share: 0.5
