# @package _global_
game: pitfall
curriculum:
  # Logs and holes cost points. A treasure is worth 2,000 or more, so missing one still fails.
  allowed_deficit: 1000
search:
  cells: ram
  fields:
    - {name: screen, address: 1, role: area}
    - {name: underground, address: 105, step: 64, role: area}
    - {name: x, address: 97, step: 8}
    - {name: "y", address: 105, step: 8}
  only_when:
    - {name: not in the air, address: 103, equals: 0}
  actions: [NOOP, UP, DOWN, LEFT, RIGHT, FIRE, LEFTFIRE, RIGHTFIRE]
  avoid_penalties: true
  danger_frames: 80
