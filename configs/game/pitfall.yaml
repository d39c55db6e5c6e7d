# @package _global_
game: pitfall
curriculum:
  # Logs and holes cost points. A treasure is worth 2,000 or more, so missing one still fails.
  allowed_deficit: 1000
search:
  cells: ram
  fields:
    - {name: screen, address: 1, role: area}
    - {name: x, address: 97, step: 6}
    - {name: "y", address: 105, step: 8}
  only_when:
    - {name: not in the air, address: 103, equals: 0}
    # The tunnels hold no treasure, and would more than double the search.
    - {name: above ground, address: 105, mask: 0xC0, equals: 0}
  actions: [NOOP, UP, DOWN, LEFT, RIGHT, FIRE, LEFTFIRE, RIGHTFIRE]
  rollout_frames: 128
  wait_frames: 128
  avoid_penalties: true
  danger_frames: 80
