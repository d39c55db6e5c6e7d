"""Leave a play that ends in a dead end, at the first reward that has an alternative."""

import math
from collections.abc import Iterator
from itertools import pairwise

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.pool import RolloutPool

_TRIAL_FRAMES = 250_000  # to find another reward in place of the barred one
_NEAR_CELLS = 4  # the same reward may be won from this far off, as in a jump


def _gains(start: Entry, passed: list[Entry]) -> Iterator[tuple[int, float]]:
    """The place in `passed` of each entry that gains and has a state, and the score before it."""
    for at, (before, entry) in enumerate(pairwise([start, *passed])):
        if entry.score > before.score and entry.state:
            yield at, before.score


class Brancher:
    """Limited discrepancy search: follow the play up to one of its rewards, and bar that one.

    A plain search hardly ever undoes an early choice, such as the door that it spent a key on:
    the higher score replaces the states from before, and then takes nearly all the rollouts.
    """

    def __init__(
        self, start: Entry, plan: bytes, pool: RolloutPool, archive: Archive, emulator: Emulator
    ) -> None:
        self._start, self._plan, self._pool = start, plan, pool
        self._archive, self._emulator = archive, emulator
        self._barred: Entry | None = None
        self._score, self._trials = -math.inf, 0  # the score with which the reward is barred
        self._next_trial(0)

    def review(self, frames: int) -> None:
        """Call after each round."""
        if self._barred and frames >= self._ends_at and self._archive.best.score <= self._to_beat:
            self._next_trial(frames)

    def _next_trial(self, frames: int) -> None:
        start, archive = self._start, self._archive
        passed = next(self._pool.play([(start, self._plan)]))
        gains = list(_gains(start, passed))[self._trials :]
        at, self._score = gains[0] if gains else (len(passed), -math.inf)
        self._barred = passed[at] if gains else None
        archive.refill([start], [0], [0])
        archive.add(start, passed[:at])
        self._trials, self._ends_at = self._trials + 1, frames + _TRIAL_FRAMES
        self._to_beat = archive.best.score

    def allowed(self, start: Entry, found: list[Entry]) -> list[Entry]:
        """What a rollout from `start` found, up to the barred reward."""
        gains = (at for at, before in _gains(start, found) if before == self._score)
        return found[: next((at for at in gains if self._is_at_bar(found[at])), len(found))]

    def _is_at_bar(self, entry: Entry) -> bool:
        assert self._barred
        cells = make_cells(self._pool.config)  # they may have changed since the trial began
        self._emulator.unpack(self._barred.state)
        cells.begin(self._emulator, None)
        pairs = list(zip(cells.read(self._emulator), entry.cell, strict=True))
        return all(abs(a - b) <= _NEAR_CELLS for a, b in pairs[cells.area_bytes :])
