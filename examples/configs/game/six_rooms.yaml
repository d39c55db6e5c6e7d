# Its demo is of seed 0, so it is trained with preset=backward, in that one maze.
env: examples.six_rooms:SixRooms-v0
demo: ../../six_rooms.demo
curriculum:
  # MiniGrid pays less for a slower episode, and any that reaches the goal should count.
  allowed_deficit: 0.6
  allowed_lag: 74  # the demo takes 46 of MiniGrid's 120 steps
