# @package _global_
game: pitfall
default_demo: pitfall.demo
curriculum:
  # Logs and holes cost points. A treasure is worth 2,000 or more, so missing one still fails.
  allowed_deficit: 1000
tracking:
  fields:
    - {name: screen, address: 1}
    - {name: x, address: 97, within: 2}
    - {name: "y", address: 105, within: 12}
    - {name: dying, address: 30}
search:
  cells: ram
  fields:
    - {name: screen, address: 1, role: area}
    - {name: x, address: 97, step: 8}
    - {name: "y", address: 105, step: 8}
    # Pits and jaws open every 256 frames, and the earliest arrival is often the wrong one.
    - {name: phase, address: 83, step: 64, role: time}
  timed: true
  only_when:
    - {name: not in the air, address: 103, equals: 0}
    # The tunnels hold no treasure, and would more than double the search.
    - {name: above ground, address: 105, mask: 0xC0, equals: 0}
  actions: [NOOP, UP, DOWN, LEFT, RIGHT, FIRE, LEFTFIRE, RIGHTFIRE]
  rollout_frames: 128
  wait_frames: 64
  hold_frames: 32
  avoid_penalties: true
  danger_frames: 80
