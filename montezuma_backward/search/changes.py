"""Count how each RAM byte changes: with a new scene, with a reward or alone; and which way."""

from collections.abc import Sequence

import numpy as np

from montezuma_backward.envs.atari.emulator import RAM_BYTES, Emulator
from montezuma_backward.envs.atari.player import SCENE_SHARE

# ACROSS counts the changes of scene after which a byte was not as before.
WITH_SCENE, WITH_REWARD, ALONE, UP, DOWN, ACROSS = _KINDS = range(6)
_NEAR_STEPS = 2  # a game may take this long to draw or to pay what its RAM already says
_LEAP = 40  # a position that changes by more in one step is in another room
_GRID = np.s_[3::7, 2::7]


def no_changes() -> np.ndarray:
    return np.zeros((len(_KINDS), RAM_BYTES), np.int64)


def _near(events: np.ndarray) -> np.ndarray:
    return np.convolve(events, np.ones(2 * _NEAR_STEPS + 1))[_NEAR_STEPS:-_NEAR_STEPS] > 0


class ChangeCounter:
    """Watches one rollout."""

    def __init__(self, emulator: Emulator, position_addresses: Sequence[int]) -> None:
        self._emulator, self._positions = emulator, list(position_addresses)
        self._rams, self._screens, self._gains = [emulator.ram()], list[np.ndarray](), list[bool]()
        self._skips = False

    def step(self, gained: bool) -> None:
        if self._skips:
            return
        self._rams.append(self._emulator.ram())
        self._screens.append(self._emulator.grey_screen()[_GRID].copy())
        self._gains.append(gained)

    def skip(self) -> None:
        """Count nothing from here on: a lost life resets much of the RAM."""
        self._skips = True

    def counts(self) -> np.ndarray:
        """As (kind of change, address)."""
        if not self._gains:
            return no_changes()
        rams, screens = np.array(self._rams, np.int16), np.array(self._screens)
        moves = np.diff(rams, axis=0)
        # A position that wraps from 255 to 0 has not leapt.
        steps = moves[:, self._positions].astype(np.int8).astype(int)
        scene: np.ndarray = abs(steps).max(axis=1, initial=0) > _LEAP
        scene[1:] |= (screens[1:] != screens[:-1]).mean(axis=(1, 2)) > SCENE_SHARE
        reward = _near(np.array(self._gains))
        scene = _near(scene)
        kinds = np.stack([scene, reward & ~scene, ~(scene | reward)])
        kinds[ALONE, :_NEAR_STEPS] = False  # the rollout may have begun at an event
        by_kind = (kinds.astype(np.float32) @ (moves != 0)).astype(np.int64)
        edges = np.flatnonzero(np.diff(scene, prepend=False, append=False)).reshape(-1, 2)
        before, after = edges[(edges[:, 0] > 0) & (edges[:, 1] < len(scene))].T
        others = moves > 0, moves < 0, rams[before] != rams[after]
        return np.vstack([by_kind, *(changed.sum(axis=0) for changed in others)])
