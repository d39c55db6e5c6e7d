"""Keep the cells of `search.cells=auto` up to date with what the search has seen."""

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.survey import Survey

_PROBED_STATES = 32
_FIRST_PROBE_FRAMES, _PROBE_GROWTH = 10_000, 3
_REVIEW_FRAMES, _REVIEW_GROWTH = 5_000, 1.1


class CellTuner:
    """`config` is what rollouts now use: `base`, with the survey's cells in place of `auto`."""

    def __init__(
        self, survey: Survey, base: SearchConfig, emulator: Emulator, archive: Archive, start: Entry
    ) -> None:
        self.survey, self._base, self._emulator = survey, base, emulator
        self._archive, self._start = archive, start
        self.config = survey.search_config(base)
        self._rekey()

    def review(self, pool: RolloutPool, frames: int, random: np.random.Generator) -> None:
        """Call after each round. Reviews grow rarer, as each reads every entry's state."""
        survey, entries = self.survey, self._archive.entries
        if frames < survey.review_at:
            return
        survey.review_at = max(frames + _REVIEW_FRAMES, round(_REVIEW_GROWTH * frames))
        if frames >= max(survey.probe_at, _FIRST_PROBE_FRAMES):
            survey.probe_at = _PROBE_GROWTH * frames
            safest = sorted(random.permutation(len(entries)), key=lambda at: -entries[at].safety)
            survey.probe(self._emulator, [entries[at].state for at in safest[:_PROBED_STATES]])
        rams = np.array([self._ram(entry) for entry in entries])
        survey.choose_areas(rams, np.array([entry.score for entry in entries]))
        before, self.config = self.config, survey.search_config(self._base)
        if self.config != before:
            self._rekey()
            pool.configure(self.config)

    def _ram(self, entry: Entry) -> np.ndarray:
        self._emulator.unpack(entry.state)
        return self._emulator.ram()

    def _rekey(self) -> None:
        """Screen cells are only ever the first kind, so they need no new keys."""
        cells = make_cells(self.config)
        for entry in (self._start, *self._archive.entries) if self.config.cells == "ram" else ():
            self._emulator.unpack(entry.state)
            cells.begin(self._emulator, None)
            entry.cell = cells.read(self._emulator)
        self._archive.regroup(cells)
