# @package _global_
game: pitfall
curriculum:
  # Logs and holes cost points. A treasure is worth 2,000 or more, so missing one still fails.
  allowed_deficit: 1000
