"""Reduce a moment of a game to a cell: a few bytes that similar states share."""

from functools import cache
from typing import Protocol

import cv2
import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.ram import RamReader
from montezuma_backward.search.config import SearchConfig

_ROLES = ("stage", "area", "place", "time")


class Cells(Protocol):
    """A cell's first byte is its stage, and its first `area_bytes` are its area."""

    area_bytes: int

    def begin(self, emulator: Emulator, cell: bytes | None) -> None:
        """Follow a game that stands in `cell`, or at the game's start."""

    def read(self, emulator: Emulator) -> bytes:
        """The cell after the frames played since the last call."""

    def items(self, cell: bytes) -> int:
        """How many things worth keeping the player has."""


@cache
def _area_weights(length: int, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """The entries of a running sum that give each part's mean, and their weights."""
    edges = np.linspace(0, length, parts + 1)
    at_edges = np.maximum(1 - abs(edges[:, None] - np.arange(length + 1)), 0)
    weights = np.diff(at_edges, axis=0) * parts / length
    used = np.flatnonzero(weights.any(axis=0))
    return used, weights[:, used]


def downscaled(screen: np.ndarray, width: int, height: int) -> np.ndarray:
    """OpenCV's area resize, from a summed-area table: several times as fast for a small result."""
    rows, row_weights = _area_weights(screen.shape[0], height)
    columns, column_weights = _area_weights(screen.shape[1], width)
    sums = cv2.integral(screen).take(rows, 0).take(columns, 1)
    return np.rint(row_weights @ sums @ column_weights.T).astype(np.uint8)


class ScreenCells:
    def __init__(self, config: SearchConfig) -> None:
        self._size = (config.screen_width, config.screen_height)
        self._shade = -(-256 // config.screen_shades)
        self.area_bytes = 1

    def begin(self, emulator: Emulator, cell: bytes | None) -> None:
        pass

    def read(self, emulator: Emulator) -> bytes:
        small = downscaled(emulator.grey_screen(), *self._size)
        return b"\0" + (small // self._shade).tobytes()

    def items(self, cell: bytes) -> int:
        return 0


class RamCells:
    def __init__(self, config: SearchConfig) -> None:
        fields = sorted(config.used_fields, key=lambda field: _ROLES.index(field.role))
        self._reader = RamReader(fields)
        self._steps = np.array([field.step for field in fields], np.uint8)
        self._stage = b"" if config.stage_name else b"\0"
        first = len(self._stage)
        self._counted = [at for at, field in enumerate(fields, first) if field.count_changes]
        self._treasured = [at for at, field in enumerate(fields, first) if field.treasured]
        self.area_bytes = 1 + sum(field.role == "area" for field in fields)

    def _values(self, emulator: Emulator) -> bytes:
        return self._stage + bytes(self._reader.read(emulator.ram()) // self._steps)

    def begin(self, emulator: Emulator, cell: bytes | None) -> None:
        self._before = self._values(emulator)
        self._cell = cell or bytes(len(self._before))

    def read(self, emulator: Emulator) -> bytes:
        values = self._values(emulator)
        cell = bytearray(values)
        for at in self._counted:
            cell[at] = (self._cell[at] + (values[at] != self._before[at])) % 256
        self._before, self._cell = values, bytes(cell)
        return self._cell

    def items(self, cell: bytes) -> int:
        return sum(cell[at].bit_count() for at in self._treasured)


def is_worth_keeping(emulator: Emulator, config: SearchConfig) -> bool:
    ram = emulator.ram().tobytes() if config.only_when else b""
    return all(ram[test.address] & test.mask == test.equals for test in config.only_when)


def make_cells(config: SearchConfig) -> Cells:
    return RamCells(config) if config.cells == "ram" else ScreenCells(config)
