"""Count the levels of Montezuma's Revenge, and notice the bugs by which it pays for ever.

The game's own count of levels stops at 2.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np

GAME = "montezuma_revenge"
_ROOM, _TREASURE_TIMER = 3, 105  # in RAM
_FIRST_ROOM, _TREASURE_ROOM, _TIMER_OFF = 1, 15, 255
_MOST_ALIKE = 3  # rewards of one amount in one room


def is_overtime(game: str, ram: np.ndarray) -> bool:
    """Whether a reward now would be a jewel of a treasure room that should have ended."""
    return game == GAME and ram[_ROOM] == _TREASURE_ROOM and ram[_TREASURE_TIMER] == _TIMER_OFF


class LevelWatch:
    """Follows one episode from its start."""

    def __init__(self, read_ram: Callable[[], np.ndarray]) -> None:
        self._read_ram = read_ram
        self.levels = 0  # finished
        self._room = _FIRST_ROOM
        self._paid: Counter[tuple[int, float]] = Counter()  # in this level, by room and amount

    def is_endless(self, reward: float) -> bool:
        """Call after every step. Returns whether its reward comes from a bug."""
        ram = self._read_ram()
        before, self._room = self._room, int(ram[_ROOM])
        if (before, self._room) == (_TREASURE_ROOM, _FIRST_ROOM):
            self.levels += 1
            self._paid.clear()
        if reward <= 0 or self._room == _TREASURE_ROOM:
            return reward > 0 and is_overtime(GAME, ram)
        self._paid[self._room, reward] += 1
        return self._paid[self._room, reward] > _MOST_ALIKE
