# Later entries win. `defaults` is the default of every key, from montezuma_backward/search/config.py.
defaults:
  - defaults
  - game: montezuma
  - _self_
