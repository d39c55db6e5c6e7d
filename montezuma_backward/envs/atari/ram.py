"""Read the RAM bytes that a config names."""

from collections.abc import Sequence

import numpy as np

from montezuma_backward.config.sections import MovingByte


class RamReader:
    def __init__(self, fields: Sequence[MovingByte]) -> None:
        self._addresses = np.array([field.address for field in fields], int)
        self._masks = np.array([field.mask for field in fields], np.uint8)
        self._moves = [(at, move) for at, field in enumerate(fields) for move in field.elsewhere]

    def read(self, ram: np.ndarray) -> np.ndarray:
        values = ram.take(self._addresses)
        for at, move in self._moves:
            if int(ram[move.when]) in move.is_in:
                values[at] = ram[move.address]
        return values & self._masks
