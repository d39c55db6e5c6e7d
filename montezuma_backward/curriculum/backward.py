"""The paper's start rule: a window of starts that moves back as the agent learns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.start_rule import StartRule, frame_in_window
from montezuma_backward.envs.episodes import EpisodeRecord

POOL_EPISODES = 8


def pooled_rates(episodes: np.ndarray, successes: np.ndarray) -> np.ndarray:
    """A success rate for each start, from pools of neighbours with `POOL_EPISODES` in all.

    With many episodes each start is its own pool. Starts before the first that was tried, or
    after the last, get 0: a rate is spread between evidence, never beyond it.
    """
    rates = np.zeros(len(episodes))
    tried = np.flatnonzero(episodes)
    if not tried.size:
        return rates
    first = tried[0]
    for last in tried:
        pool = slice(first, last + 1)
        total = episodes[pool].sum()
        if total >= POOL_EPISODES or last == tried[-1]:
            rates[pool] = successes[pool].sum() / total
            first = last + 1
    return rates


def next_edge(
    episodes: np.ndarray,
    successes: np.ndarray,
    edge: int,
    window: int,
    threshold: float,
    retreat: int,
) -> int:
    """The earliest start s at which sum(rate[t] for t <= s) >= threshold * window.

    The sum begins at the window's early edge. Where that lies before 0, the missing starts count
    as start 0, which is where their episodes begin. If no start up to `edge + retreat` reaches the
    sum, that is the answer. The counts have one entry for every step of the demo.
    """
    early, late = edge - window + 1, min(edge + retreat, len(episodes) - 1)
    span = slice(max(early, 0), late + 1)
    rates = np.pad(pooled_rates(episodes[span], successes[span]), (max(-early, 0), 0), "edge")
    reached = np.flatnonzero(np.cumsum(rates) >= threshold * window - 1e-9)
    return max(early + int(reached[0]), 0) if reached.size else late


# What a move leaves of the counts before it: they describe an older policy.
_COUNT_DECAY = 0.5


class BackwardStarts(StartRule):
    """The window's late edge is the starting point. Inside the class it is counted in steps."""

    movable = True

    def __init__(self, last_start: int, config: CurriculumConfig, frames_per_step: int) -> None:
        super().__init__(last_start, config, frames_per_step)
        self._window = config.window_steps(frames_per_step)
        self._retreat = max(config.retreat_frames // frames_per_step, 1)
        self._counts = np.zeros((2, last_start // frames_per_step + 1))  # episodes, successes
        self.success_rate = 0.0  # of recent episodes from the window
        self.move_to(last_start)

    def move_to(self, frame: int) -> None:
        self._edge = frame // self.frames_per_step if self.config.enabled else 0
        self.starting_point = self._edge * self.frames_per_step
        self.reaches_start = self._edge < self._window
        self._new_episodes = 0
        self.complete = False  # whether episodes from frame 0 succeed at the threshold

    def sample(self, frames: np.ndarray, random: np.random.Generator) -> int:
        if random.random() < self.config.later_start_share:
            edge = np.searchsorted(frames, self.starting_point, "right") - 1
            return int(frames[random.integers(edge, len(frames))])
        return frame_in_window(frames, self.starting_point, self._window, random)

    def explore_frames(self, start_frame: int) -> int:
        return self.config.explore_frames - max(start_frame - self.starting_point, 0)

    def update(self, records: Sequence[EpisodeRecord]) -> None:
        first = max(self._edge - self._window + 1, 0)
        nearby = self._counts[:, first : self._edge + self._retreat + 1]
        new = np.zeros(nearby.shape)
        for record in records:
            column = record.start_frame // self.frames_per_step - first
            if 0 <= column < len(new[0]):
                new[:, column] += (1, record.success)
        nearby += new

        window = slice(self._edge - first + 1)
        self._new_episodes += int(new[0, window].sum())
        episodes, successes = nearby[:, window].sum(axis=1)
        if episodes:
            self.success_rate = float(successes / episodes)
        if self._new_episodes >= self.config.min_episodes:
            self._move()

    def _move(self) -> None:
        episodes, successes = self._counts
        threshold = self.config.threshold
        edge = next_edge(episodes, successes, self._edge, self._window, threshold, self._retreat)
        self.move_to(edge * self.frames_per_step)
        self.complete = bool(self._edge == 0 and 0 < threshold * episodes[0] <= successes[0])
        self._counts *= _COUNT_DECAY
        self._counts[:, episodes < 0.05] = 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "starting_point": self.starting_point,
            "counts": self._counts.tolist(),
            "new_episodes": self._new_episodes,
            "success_rate": self.success_rate,
            "complete": self.complete,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.move_to(state["starting_point"])
        self._counts[:] = state["counts"]
        self._new_episodes = state["new_episodes"]
        self.success_rate = state["success_rate"]
        self.complete = state["complete"]
