"""An episode rule for games that pay late: keep up with the demo's count of turns or gates."""

from typing import NamedTuple

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.episode_rule import EpisodeRule
from montezuma_backward.envs.episodes import EndReason
from montezuma_backward.envs.replay import PaceCounter, Replay, Reset
from montezuma_backward.envs.simulator import Env

_SPARE_LEGS = 2  # of the demo's usual length: enough to make up for a miss
_GOAL_COUNTS = 5


class Pace(NamedTuple):
    """When a demo's count changes. One serves any number of environments."""

    replay: Replay
    counter: PaceCounter

    @property
    def frames(self) -> np.ndarray:
        """Just after each count."""
        return (np.flatnonzero(np.diff(self.counter.values)) + 1) * self.replay.frames_per_step


class PaceRule(EpisodeRule):
    """Each count is progress, and an episode fails when the next is long overdue.

    `frame` is where the demo had as many counts.
    """

    def __init__(self, pace: Pace, env: Env, config: CurriculumConfig) -> None:
        super().__init__(env, pace.replay, config)
        self._counter, self._frames = pace.counter, pace.frames
        legs = np.diff(self._frames, prepend=0, append=self.trace.goal_frame)
        usual = np.median(legs)
        self._patience = legs.clip(min=usual) + _SPARE_LEGS * usual

    def reached_frame(self) -> int | None:
        return self.frame

    def begin(self, frame: int, exact: bool) -> Reset:
        first = self.replay.place(self.env, frame)
        self.start_frame = self.frame = frame
        self.score, self.success = float(self.trace.scores[frame]), False
        self._counts = int(np.searchsorted(self._frames, frame, "right"))
        self._goal = self._counts + _GOAL_COUNTS if frame else np.inf
        self._last_value, self._idle_frames = self._counter.read(self.env), 0
        return first

    def step(self, observation: np.ndarray, reward: float, frames: int) -> float:
        self.score += reward
        self._idle_frames += frames
        before, self._last_value = self._last_value, self._counter.read(self.env)
        if self._last_value == before:
            return 0
        self._counts = min(self._counts + 1, len(self._frames))
        self.frame, self._idle_frames = int(self._frames[self._counts - 1]), 0
        self.success = self._counts >= self._goal
        return 1

    def finish(self) -> None:
        self.success = True

    def end_reason(self) -> EndReason | None:
        if self.success:
            return "goal"
        return "fell_behind" if self._idle_frames > self._patience[self._counts] else None
