# @package _global_
game: montezuma_revenge
default_demo: montezuma-first-room.demo
tracking:
  fields:
    - {name: levels finished, address: 57}
    - {name: room, address: 3}
    # The treasure room's jewels are never twice in one place. There only its timer is followed.
    - {name: x, address: 42, within: 3, elsewhere: [{address: 3, when: 3, is_in: [15]}]}
    - {name: "y", address: 43, within: 3, elsewhere: [{address: 3, when: 3, is_in: [15]}]}
    - {name: treasure room's timer, address: 105}
    # All but the amulet, which runs out with time.
    - {name: things carried, address: 65, mask: 0xFE}
search:
  cells: ram
  fields:
    - {name: levels finished, address: 57, role: stage}
    - {name: room, address: 3, role: area}
    - {name: x, address: 42, step: 8}
    - {name: "y", address: 43, step: 8}
    - {name: keys, address: 65, mask: 0x1E, role: area, treasured: true}
    # A key spent on the wrong door scores, so without this it would replace the key that was kept.
    - {name: keys found and spent, address: 65, mask: 0x1E, role: area, count_changes: true}
    - {name: phase of gates and floors, address: 0, mask: 0x7F, step: 32, role: time}
  # Moments in mid-air would be most of the cells, and would replace those on ropes and ladders.
  only_when:
    - {name: not jumping, address: 86, equals: 255}
    - {name: not falling, address: 88, equals: 0}
  rollout_frames: 128
  wait_frames: 128  # the period of the gates
  score_share: 0.2
  actions: [NOOP, UP, DOWN, LEFT, RIGHT, FIRE, LEFTFIRE, RIGHTFIRE]
