"""A start rule for many short demos: start where the agent only sometimes succeeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.start_rule import StartRule
from montezuma_backward.envs.episodes import EpisodeRecord

_BINS = 16
_MEMORY_EPISODES, _MIN_EPISODES = 8, 2
_REACH, _REVIEW = 0.5, 0.03


def frontier_weights(rates: np.ndarray) -> np.ndarray:
    """w_i = (p_i + reach_i) (1.03 - p_i), where reach_i = max(p_{i+1}, reach_{i+1} / 2).

    The goal counts as a bin with p = 1. So starts spread a few bins back from any that succeeds,
    and a learned bin is still reviewed now and then.
    """
    reach = np.ones(len(rates))
    for i in reversed(range(len(rates) - 1)):
        reach[i] = max(rates[i + 1], _REACH * reach[i + 1])
    return (rates + reach) * (1 - rates + _REVIEW)


class FrontierStarts(StartRule):
    """It has no window to move, so it crosses an easy stretch in a few episodes.

    The starting point is the earliest bin whose success rate is `threshold` or more.
    """

    movable = True

    def __init__(self, last_start: int, config: CurriculumConfig, frames_per_step: int) -> None:
        super().__init__(last_start, config, frames_per_step)
        steps = last_start // frames_per_step + 1
        self._width = frames_per_step * -(-steps // _BINS)
        self._counts = np.zeros((2, last_start // self._width + 1))  # episodes, successes
        self._reweigh()

    def move_to(self, frame: int) -> None:
        self._counts[:] = 0
        self._counts[:, frame // self._width :] = _MIN_EPISODES * (frame < self.last_start)
        self._reweigh()

    def update(self, records: Sequence[EpisodeRecord]) -> None:
        for record in records:
            counts = self._counts[:, record.start_frame // self._width]
            counts += 1, record.success
            counts *= min(_MEMORY_EPISODES / counts[0], 1)
        if records:
            self._reweigh()

    def _reweigh(self) -> None:
        rates = self._counts[1] / np.maximum(self._counts[0], _MIN_EPISODES)
        self._cumulative = np.cumsum(frontier_weights(rates))
        learned = np.flatnonzero(rates >= self.config.threshold)
        self.starting_point = int(learned[0]) * self._width if learned.size else self.last_start
        self.complete = self.reaches_start = bool(learned.size and not learned[0])

    def sample(self, frames: np.ndarray, random: np.random.Generator) -> int:
        chosen = np.searchsorted(self._cumulative, random.random() * self._cumulative[-1], "right")
        frame = chosen * self._width + random.integers(self._width)
        return int(frames[max(np.searchsorted(frames, frame, "right") - 1, 0)])

    def state_dict(self) -> dict[str, Any]:
        return {"counts": self._counts.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._counts[:] = state["counts"]
        self._reweigh()
