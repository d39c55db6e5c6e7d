# @package _global_
game: pong
default_demo: pong.demo
search:
  cells: ram
  fields:
    - {name: points, address: 14, role: stage}
    - {name: ball x, address: 49, step: 16}
    - {name: ball y, address: 54, step: 16}
    - {name: paddle, address: 51, step: 32}
  actions: [NOOP, RIGHT, LEFT]
  hold_frames: 16
  avoid_penalties: true
