"""Time this package beside its peers. `scripts/benchmark.py` runs it."""
