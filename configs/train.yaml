# Later entries win. `defaults` is the default of every key, from montezuma_backward/config.py.
defaults:
  - defaults
  - preset: backward
  - game: montezuma
  - _self_
