"""A start rule that begins episodes shortly before where the agent now fails."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.start_rule import StartRule, frame_in_window
from montezuma_backward.envs.episodes import EpisodeRecord

_BIN_STEPS = 4
_MAX_BINS = 4096


def failure_weights(rates: np.ndarray, reach_failures: float | None) -> np.ndarray:
    """w_i = rate_i * exp(-sum(rate_j for j < i) / reach_failures)

    A failure counts less the less likely an episode from the game's start is to get that far.
    """
    on_the_way = np.cumsum(rates) - rates
    return rates * np.exp(-on_the_way / (reach_failures or np.inf))


class FailureStarts(StartRule):
    """Cuts the demo into bins, and counts the episodes that enter each and that fail there."""

    def __init__(self, last_start: int, config: CurriculumConfig, frames_per_step: int) -> None:
        super().__init__(last_start, config, frames_per_step)
        steps = last_start // frames_per_step + 1
        self._width = frames_per_step * max(_BIN_STEPS, -(-steps // _MAX_BINS))
        firsts = np.arange(0, last_start + 1, self._width)
        self._centres = np.minimum(firsts + self._width // 2, last_start)
        self._counts = np.zeros((2, len(firsts)))  # episodes, failures
        self._reweigh()

    def update(self, records: Sequence[EpisodeRecord]) -> None:
        new, last = np.zeros(self._counts.shape), len(self._centres) - 1
        for record in records:
            end = min(record.end_frame // self._width, last)
            new[0, record.start_frame // self._width : end + 1] += 1
            new[1, end] += not record.success
        self._counts += new
        # A bin forgets only as it is entered again, so a rare one keeps what is known of it.
        memory = self.config.failure_memory
        self._counts *= memory / np.maximum(self._counts[0], memory)
        self._reweigh()

    def _reweigh(self) -> None:
        episodes, failures = self._counts
        self._rates = failures / (episodes + 1)
        self._cumulative = np.cumsum(failure_weights(self._rates, self.config.reach_failures))
        median = np.searchsorted(self._cumulative, self._cumulative[-1] / 2)
        self.starting_point = int(self._centres[median]) if self._cumulative[-1] else 0

    def sample(self, frames: np.ndarray, random: np.random.Generator) -> int:
        total = self._cumulative[-1]
        if random.random() < self.config.later_start_share or not total:
            return int(frames[random.integers(len(frames))])
        target = self._centres[np.searchsorted(self._cumulative, random.random() * total, "right")]
        return frame_in_window(
            frames, target, self.config.window_steps(self.frames_per_step), random
        )

    def metrics(self) -> dict[str, float]:
        """The failures in one pass of the demo, if play went on after each."""
        return {"expected_failures": float(self._rates.sum())}

    def state_dict(self) -> dict[str, Any]:
        return {"counts": self._counts.tolist()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._counts[:] = state["counts"]
        self._reweigh()
