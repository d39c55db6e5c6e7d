# Later entries win. `defaults` is the default of every key, from montezuma_backward/config/.
defaults:
  - defaults
  - preset: backward
  - game: montezuma
  - optional game_preset: ${game}_${preset}
  - _self_
