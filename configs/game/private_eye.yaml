# @package _global_
game: private_eye
curriculum:
  # Small penalties come often, and must not end an episode that is on the demo's route.
  allowed_deficit: 90
