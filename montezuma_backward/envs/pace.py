"""The demo as a pacemaker: what an episode must do to keep up with it, and to match it."""

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.envs.replay import Replay
from montezuma_backward.errors import UserError

# Sums of fractional rewards depend on the order of addition.
_TOLERANCE = 1e-6


class Pace:
    """The goal is the demo's last positive reward: nothing after it asks anything of an agent."""

    def __init__(self, replay: Replay, config: CurriculumConfig) -> None:
        demo = replay.demo
        paying = np.flatnonzero(demo.rewards > 0)
        if not paying.size:
            raise UserError(
                "The demo never gains a reward, so there is nothing to learn from it. "
                "Use a demo that scores."
            )
        self.goal_frame = int(paying[-1]) + 1
        self.last_start = int(paying[-1]) // replay.frames_per_step * replay.frames_per_step
        self.scores = demo.scores[: self.goal_frame + 1]
        self._goal_score = float(self.scores[-1]) - config.allowed_deficit
        self._lives = replay.lives
        self._lag = config.allowed_lag
        self._gains = np.concatenate([[0.0], np.cumsum(np.maximum(demo.rewards, 0))])
        # Scores can fall, so the floor is the demo's lowest within the lag on either side.
        # It only changes where a reward enters or leaves that span.
        changes = np.flatnonzero(demo.rewards[: self.goal_frame]) + 1
        self._floor = np.full(self.goal_frame + self._lag + 1, np.inf)
        for first, after in zip([0, *changes], [*changes, len(self._floor)], strict=True):
            span = self._floor[max(first - self._lag, 0) : after + self._lag]
            np.minimum(span, self.scores[first] - config.allowed_deficit - _TOLERANCE, out=span)
        self._floor[-1] = np.inf  # with the demo over, no score can stand in for its last reward

    def gains_left(self, frame: int) -> float:
        """The positive reward that the demo still collects after `frame`."""
        return float(self._gains[-1] - self._gains[frame])

    def is_matched(self, score: float, gains_left: float) -> bool:
        """The score alone is no test: a demo that loses points may have had it all along."""
        return gains_left <= _TOLERANCE and score >= self._goal_score - _TOLERANCE

    def is_behind(self, frame: int, score: float) -> bool:
        return bool(score < self._floor[min(frame, len(self._floor) - 1)])

    def excuses_lost_life(self, start_frame: int, frame: int, lives: int) -> bool:
        """Whether the demo loses a life within the lag of `frame`, and has no more left."""
        nearby = self._lives[max(frame - self._lag - 1, start_frame) : frame + self._lag + 1]
        return bool((np.diff(nearby) < 0).any() and lives >= nearby.min())
