"""The forward phase: starts widen from the demos' to the environment's own.

After Tao and others (2024). A start is a seed for `reset`.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.envs.tasks import seeds

MAX_SEEDS = 1000  # the newest, which may be played again
_REPEAT_SHARE = 0.5
_LEAST_SHARE, _MOST_SHARE = 0.5, 0.9  # of all episodes, once every demo is learned
_PRIOR_EPISODES, _MEMORY_EPISODES, _RATE_STEP = 2, 5, 0.01


def learnability(episodes: np.ndarray, successes: np.ndarray, mean_rate: float) -> np.ndarray:
    """p * (1 - p), where p is a seed's success rate, drawn towards that of new seeds."""
    rates = (successes + _PRIOR_EPISODES * mean_rate) / (episodes + _PRIOR_EPISODES)
    return rates * (1 - rates)


class OwnStarts(NamedTuple):
    """Which of the environment's own starts episodes are to have."""

    share: float = 0.0  # of all episodes
    seeds: tuple[int, ...] = ()
    cumulative_weights: np.ndarray = np.zeros(0)

    def sample(self, random: np.random.Generator) -> int:
        weights = self.cumulative_weights
        if weights.any() and random.random() < _REPEAT_SHARE:
            return self.seeds[np.searchsorted(weights, random.random() * weights[-1], "right")]
        return seeds.TRAINING[random.integers(len(seeds.TRAINING))]


class ForwardCurriculum:
    def __init__(self) -> None:
        self._counts: dict[int, list[float]] = {}  # by seed, recent episodes and successes
        self.success_rate = 0.0  # of recent episodes on new seeds

    def update(self, records: Iterable[EpisodeRecord]) -> list[EpisodeRecord]:
        """Returns those that were the first on their seed, which are a fair test of the agent."""
        firsts = []
        for record in records:
            if record.seed is None:
                continue
            if record.seed not in self._counts:
                firsts.append(record)
                self.success_rate += _RATE_STEP * (record.success - self.success_rate)
            # A seed that is in use goes to the back, so that it is not dropped while it is played.
            episodes, successes = self._counts.pop(record.seed, (0.0, 0.0))
            kept = min(_MEMORY_EPISODES / (episodes + 1), 1)
            self._counts[record.seed] = [(episodes + 1) * kept, (successes + record.success) * kept]
        self._counts = dict(list(self._counts.items())[-2 * MAX_SEEDS :])
        return firsts

    def starts(self, learned_share: float) -> OwnStarts:
        """`learned_share` is that of the demos whose backward phase is over."""
        share = learned_share * (_LEAST_SHARE + (_MOST_SHARE - _LEAST_SHARE) * self.success_rate)
        counts = np.array(list(self._counts.values())[-MAX_SEEDS:]).reshape(-1, 2)
        weights = learnability(counts[:, 0], counts[:, 1], self.success_rate)
        return OwnStarts(share, tuple(self._counts)[-MAX_SEEDS:], np.cumsum(weights))

    def state_dict(self) -> dict[str, Any]:
        return {"counts": dict(self._counts), "success_rate": self.success_rate}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._counts, self.success_rate = dict(state["counts"]), float(state["success_rate"])
