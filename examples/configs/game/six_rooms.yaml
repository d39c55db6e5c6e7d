# Its demo is of format 1, so it is trained with preset=backward, in the one maze of seed 0.
env: examples.six_rooms:SixRooms-v0
demo: ../../six_rooms.demo
curriculum:
  # MiniGrid pays less for a slower episode, and any that reaches the goal should count.
  allowed_deficit: 0.6
  allowed_lag: 74  # the demo takes 46 of MiniGrid's 120 steps
