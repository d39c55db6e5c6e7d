"""Keep the cells of `search.cells=auto` up to date with what the search has seen."""

from collections.abc import Callable, Iterable
from copy import copy

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search import openings
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.cells import Cells, make_cells
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.pace import find_pace
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.sprint import Sprinter
from montezuma_backward.search.survey import Survey

_MIN_PROBED_STATES, _MAX_PROBED_STATES, _FRAMES_PER_PROBED_STATE = 32, 128, 2_000
_FIRST_PROBE_FRAMES, _PROBE_GROWTH = 10_000, 3
_REVIEW_FRAMES, _REVIEW_GROWTH = 5_000, 1.1
_RUNNERS_UP = 3  # in each cell, while the search starves
_TRIAL_ROUNDS = 2  # for each leg, before a sprint must have won


class CellTuner:
    """`config` is what rollouts now use: `base`, with the survey's cells in place of `auto`."""

    def __init__(
        self, survey: Survey, base: SearchConfig, emulator: Emulator, archive: Archive, start: Entry
    ) -> None:
        self.survey, self._base, self._emulator = survey, base, emulator
        self._archive, self._start = archive, start
        self.config, self._starved = survey.search_config(base), survey.starved
        self._rekey()

    def review(self, pool: RolloutPool, frames: int, random: np.random.Generator) -> None:
        """Call after each round. Reviews grow rarer, as each reads every entry's state."""
        survey, entries = self.survey, self._archive.entries
        if frames < survey.review_at:
            return
        survey.review_at = max(frames + _REVIEW_FRAMES, round(_REVIEW_GROWTH * frames))
        entries = [entries[at] for at in random.permutation(len(entries))]
        entries.sort(key=lambda entry: -entry.safety)
        states = [entry.state for entry in entries]
        if frames >= max(survey.probe_at, _FIRST_PROBE_FRAMES):
            survey.probe_at = _PROBE_GROWTH * frames
            count = min(_MIN_PROBED_STATES + frames // _FRAMES_PER_PROBED_STATE, _MAX_PROBED_STATES)
            survey.probe(self._emulator, states[:count])
        rams = np.array([self._ram(entry) for entry in entries])
        survey.choose_areas(rams, np.array([entry.score for entry in entries]))
        survey.probe_rooms(self._emulator, states, rams)
        before, self.config = self.config, survey.search_config(self._base)
        if self.config != before or survey.starved != self._starved:
            self._rekey()
            pool.configure(self.config)
        if survey.starved > self._starved:
            # Higher scores have replaced the best play's earlier states, such as before a key
            # was spent. The new cells may have room for them.
            best = self._archive.best.trajectory.actions_from_start()
            openings.follow(self._start, [best], pool, self._archive)
        self._starved = survey.starved

    def sprint(self, pool: RolloutPool, policy: RandomPolicy, go_on: Callable[[], bool]) -> None:
        """Once, in a game of turns or time: passes of growing length, for as long as they win."""
        survey, archive, start = self.survey, self._archive, copy(self._start)
        if survey.has_sprinted or not survey.runs_out:
            return
        if (pace := find_pace(self._emulator, start.state, policy)) is not None:
            pool.configure(survey.sprint_config(self._base, pace))
            self._give_cells(make_cells(pool.config), [start])
            rounds, best = 1, archive.best
            sprinter = Sprinter(pool, policy, go_on, waits=best.score >= 0)  # a race pays for haste
            while (rounds <= _TRIAL_ROUNDS or archive.best is not best) and go_on():
                if not (finish := sprinter.play(start, rounds)):
                    break
                archive.keep_best([finish])
                survey.pace = pace if archive.best is finish else survey.pace
                rounds *= 2
            pool.configure(self.config)
        survey.has_sprinted = go_on()

    def _give_cells(self, cells: Cells, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._emulator.unpack(entry.state)
            cells.begin(self._emulator, None)
            entry.cell = cells.read(self._emulator)

    def _ram(self, entry: Entry) -> np.ndarray:
        self._emulator.unpack(entry.state)
        return self._emulator.ram()

    def _rekey(self) -> None:
        """Screen cells are only ever the first kind, so they need no new keys."""
        cells = make_cells(self.config)
        if self.config.cells == "ram":
            self._give_cells(cells, [self._start, *self._archive.entries])
        self._archive.regroup(cells, _RUNNERS_UP if self.survey.starved else 0)
