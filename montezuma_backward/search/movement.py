"""Follow the player's position through a rollout, to tell when it is out of the player's hands."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from montezuma_backward.config.sections import MovingByte
from montezuma_backward.envs.atari.ram import RamReader

_CUTSCENE_STEPS = 16


class Movement:
    """Many games show a death, or count out a bonus, long before they take the life or go on.

    A state from then looks like a high score in a rare place, but no action can change its fate.
    With no `position`, the player counts as always moving.
    """

    def __init__(self, position: Sequence[MovingByte], ram: np.ndarray, area: bytes) -> None:
        self._reader = RamReader(position)
        self._place = self._reader.read(ram).tobytes()
        self._moves = [(0, area)]

    def step(self, number: int, ram: np.ndarray, area: bytes) -> None:
        before, self._place = self._place, self._reader.read(ram).tobytes()
        if self._place != before or not before:
            self._moves.append((number, area))

    @property
    def last_step(self) -> int:
        return self._moves[-1][0]

    def cutscenes(self) -> list[range]:
        """The steps of each long standstill that ended in another area."""
        return [
            range(first, after)
            for (first, area), (after, next_area) in pairwise(self._moves)
            if after - first >= _CUTSCENE_STEPS and area != next_area
        ]
