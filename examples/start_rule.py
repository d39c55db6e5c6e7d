"""A start rule of your own: python examples/start_rule.py [FRAMES]

Or: python -m montezuma_backward.train curriculum.start_rule=examples.start_rule:Frontier
"""

import sys
from collections.abc import Sequence

import numpy as np

from montezuma_backward import StartRule
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.envs.episodes import EpisodeRecord

BINS = 20


class Frontier(StartRule):
    """Start most often in the parts of the demo from which about half of the episodes succeed."""

    def __init__(self, last_start: int, config: CurriculumConfig, frames_per_step: int) -> None:
        super().__init__(last_start, config, frames_per_step)
        self.rates = np.zeros(BINS)  # attributes are saved in checkpoints

    def bin_of(self, frames: np.ndarray | int) -> np.ndarray:
        return np.asarray(frames) * BINS // (self.last_start + 1)

    def update(self, records: Sequence[EpisodeRecord]) -> None:
        for record in records:  # those of all ranks
            part = self.bin_of(record.start_frame)
            self.rates[part] += 0.05 * (record.success - self.rates[part])

    def sample(self, frames: np.ndarray, random: np.random.Generator) -> int:
        weights = (self.rates * (1 - self.rates) + 0.01)[self.bin_of(frames)]
        return int(random.choice(frames, p=weights / weights.sum()))

    def metrics(self) -> dict[str, float]:
        return {"mean_bin_success": float(self.rates.mean())}


if __name__ == "__main__":
    from montezuma_backward import api

    frames = sys.argv[1] if sys.argv[1:] else 1e6
    result = api.train(game="montezuma", total_frames=frames, curriculum={"start_rule": Frontier})
    print("Mean success over the demo:", result.metrics[-1]["mean_bin_success"])
