"""Follow the player's position through a rollout, to tell when it is out of the player's hands."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from montezuma_backward.config.sections import MovingByte
from montezuma_backward.envs.atari.ram import RamReader

_CUTSCENE_STEPS = 16
_LONGEST_DEATH_STEPS = 64  # a position that stands for longer may be the wrong one for its room


class Movement:
    """Many games show a death, or count out a bonus, long before they take the life or go on.

    A state from then looks like a high score in a rare place, but no action can change its fate.
    With no `position`, the player counts as always moving.
    """

    def __init__(self, position: Sequence[MovingByte], ram: np.ndarray, area: bytes) -> None:
        self._reader = RamReader(position)
        self._place = self._reader.read(ram).tobytes()
        self._moves = [(0, area)]
        self.is_alive = True  # for certain, at the last step
        self.died_at: int | None = None  # the step, once a life has been taken

    def step(self, number: int, ram: np.ndarray, area: bytes, gained: bool, lost: bool) -> None:
        """`gained` is for a reward in that step, and `lost` for a life."""
        before, self._place = self._place, self._reader.read(ram).tobytes()
        if not before:
            return
        if lost:
            self.died_at = max(self._moves[-1][0], number - _LONGEST_DEATH_STEPS)
        elif self._place != before:
            self._moves.append((number, area))
        # Only a move after a reward shows that the player has lived through it.
        self.is_alive = self._moves[-1][0] == number and not gained

    def cutscenes(self) -> list[range]:
        """The steps of each long standstill that ended in another area."""
        return [
            range(first, after)
            for (first, area), (after, next_area) in pairwise(self._moves)
            if after - first >= _CUTSCENE_STEPS and area != next_area
        ]
