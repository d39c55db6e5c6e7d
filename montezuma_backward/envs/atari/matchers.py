"""Recognise a step of the demo in a running game, by its RAM or by its screen."""

from collections.abc import Iterator, Sequence

import numpy as np

from montezuma_backward.config import TrackedByte
from montezuma_backward.envs.atari.player import SCENE_SHARE, SHADES, find_player
from montezuma_backward.envs.atari.ram import RamReader
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.atari.steps import AtariSteps
from montezuma_backward.errors import UserError

_LEAP_TOLERANCES = 8


def _rams(replay: AtariReplay) -> Iterator[np.ndarray]:
    emulator = replay.demo.emulator_at(0)
    for step in range(len(replay.images)):
        emulator.restore(replay.state(step))
        yield emulator.ram()


class RamCounter:
    """A `PaceCounter` in one byte."""

    def __init__(self, replay: AtariReplay, address: int) -> None:
        self._address = address
        self.values = np.array([ram[address] for ram in _rams(replay)])
        if not np.ptp(self.values):
            raise UserError(f"tracking.pace={address} names RAM that never changes in the demo.")

    def read(self, env: AtariSteps) -> int:
        return int(env.emulator.ram()[self._address])


def _usual_move(moves: np.ndarray) -> float:
    return float(np.median(moves[moves > 0])) if moves.any() else 1.0


class RamMatcher:
    """A match has the same values in the RAM fields that the game's config names."""

    def __init__(self, replay: AtariReplay, fields: Sequence[TrackedByte]) -> None:
        self._reader = RamReader(fields)
        self._within = np.array([field.within for field in fields], np.int16)
        self._values = np.array([self._reader.read(ram) for ram in _rams(replay)], np.int16)
        self.usable = np.ones(len(self._values), bool)
        # In a doorway the room can change a step before the position does. The two then name a
        # place on the room's far side, where the player never was.
        moves = abs(np.diff(self._values, axis=0, append=self._values[-1:]))
        self._settled = ((moves <= _LEAP_TOLERANCES * self._within) | (self._within == 0)).all(1)
        self._speeds = np.array([_usual_move(column) for column in moves[self._settled].T])

    def matches(self, env: AtariSteps, observation: np.ndarray, steps: np.ndarray) -> np.ndarray:
        now = self._reader.read(env.emulator.ram())
        return (abs(self._values[steps] - now) <= self._within).all(axis=1)

    def distances(self, env: AtariSteps, steps: np.ndarray) -> np.ndarray:
        gaps = abs(self._values[steps] - self._reader.read(env.emulator.ram())) - self._within
        is_same_room = (gaps[:, self._within == 0] == 0).all(axis=1)
        return np.where(is_same_room, (gaps / self._speeds).max(axis=1).clip(min=0), np.inf)

    def revisits(self, step: int, later: np.ndarray) -> np.ndarray:
        # Stricter than a match: one step into a jump is not the place that it left.
        same = (abs(self._values[later] - self._values[step]) <= self._within // 2).all(axis=1)
        return same & self._settled[later] & self._settled[step]


_SCENE_PIXELS = 256


class ScreenMatcher:
    """A match shows the same scene, with the player's pixels where the demo's were."""

    def __init__(self, replay: AtariReplay) -> None:
        self._replay = replay
        self._player = find_player(replay)
        shape = replay.config.shape[1:]
        steps, places = self._player.positions(shape)
        self.usable = np.isin(np.arange(len(replay.images)), steps)
        flat = replay.images.reshape(len(replay.images), -1)
        self._sample = np.random.default_rng(0).integers(flat.shape[1], size=_SCENE_PIXELS)
        self._scenes = flat[:, self._sample].astype(np.int16)
        # Rooms can look alike, so count how often the player crossed each edge of the screen.
        crossings = np.zeros((len(self.usable), 2))
        crossings[steps[1:]] = np.round(np.diff(places, axis=0) / shape[:2])
        self._rooms = crossings.cumsum(axis=0)

    def _shows(self, image: np.ndarray, steps: np.ndarray) -> np.ndarray:
        flat, (pixels, shown, hidden) = image.ravel(), self._player
        seen = flat[pixels[steps]]
        found = (abs(seen - shown[steps]) - abs(seen - hidden[steps])).sum(axis=1) < 0
        found &= self.usable[steps]
        changed = abs(self._scenes[steps[found]] - flat[self._sample]) > SHADES
        found[found] = changed.mean(axis=1) < SCENE_SHARE
        return found

    def matches(self, env: AtariSteps, observation: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return self._shows(observation[-1], steps)

    def distances(self, env: AtariSteps, steps: np.ndarray) -> np.ndarray:
        """The screen says only whether the player is at a step, not where else it is."""
        return np.full(len(steps), np.inf)

    def revisits(self, step: int, later: np.ndarray) -> np.ndarray:
        same_room = (self._rooms[later] == self._rooms[step]).all(axis=1)
        return same_room & self._shows(self._replay.images[step], later)
