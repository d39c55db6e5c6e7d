"""Separate ranges of seeds, so that no agent is scored in a world that it has met.

Demos usually have small seeds, below all three. All fit a signed 32-bit integer.
"""

TRAINING = range(1 << 29, 2 << 29)
PERIODIC_EVALUATION = range(2 << 29, 3 << 29)
EVALUATION = range(3 << 29, 4 << 29)
