"""The demo's score over time: what an episode must do to keep up with it, and to match it."""

from bisect import bisect_right

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.demos.hazards import is_race
from montezuma_backward.envs.replay import Replay
from montezuma_backward.errors import UserError

# Sums of fractional rewards depend on the order of addition.
_TOLERANCE = 1e-6


def lowest_nearby(scores: np.ndarray, lag: int) -> np.ndarray:
    """For each frame, up to `lag` past the last, the lowest score within `lag` on either side."""
    changes = np.flatnonzero(np.diff(scores)) + 1
    lowest = np.full(len(scores) + lag, np.inf)
    for first, after in zip([0, *changes], [*changes, len(lowest)], strict=True):
        span = lowest[max(first - lag, 0) : after + lag]
        np.minimum(span, scores[first], out=span)
    return lowest


def is_judged_by_goal(replay: Replay, config: CurriculumConfig) -> bool:
    """Outside Atari. Otherwise discrete actions are judged by score, as in the first release."""
    return config.forward or replay.demo.actions.ndim == 2


def _goal_frame(replay: Replay, config: CurriculumConfig | None = None) -> int:
    stated = getattr(replay, "goal_frame", None)
    if stated and config and is_judged_by_goal(replay, config):
        return int(stated)
    if is_race(replay.demo.rewards):
        return int(np.flatnonzero(replay.demo.rewards)[-1]) + 1
    rewarded = np.flatnonzero(replay.demo.rewards > 0)
    if not rewarded.size:
        raise UserError(
            "The demo never gains a reward, so there is nothing to learn from it. "
            "Use a demo that scores."
        )
    return int(rewarded[-1]) + 1


def last_start_of(replay: Replay, config: CurriculumConfig | None = None) -> int:
    """The last step's boundary before the goal."""
    return (_goal_frame(replay, config) - 1) // replay.frames_per_step * replay.frames_per_step


class ScoreTrace:
    """The goal is the demo's last positive reward: nothing after it asks anything of an agent.

    In a race the goal is the finish.
    """

    def __init__(self, replay: Replay, config: CurriculumConfig) -> None:
        demo = replay.demo
        self.last_start = last_start_of(replay, config)
        rewarded = np.flatnonzero(demo.rewards > 0)
        self.goal_frame, self.is_race = _goal_frame(replay, config), is_race(demo.rewards)
        self.scores = demo.scores[: self.goal_frame + 1]
        self._goal_score = float(self.scores[-1])
        self._deficit = config.allowed_deficit + _TOLERANCE
        self._lives = replay.lives
        self._lag = config.allowed_lag
        # Every environment has a trace, so it keeps only what changes with a reward.
        self.reward_frames: list[int] = (rewarded + 1).tolist()  # just after each gain
        self._gains_left = [*np.cumsum(demo.rewards[rewarded][::-1])[::-1].tolist(), 0.0]
        floor = lowest_nearby(self.scores, self._lag) - self._deficit
        floor[-1] = np.inf  # with the demo over, no score can stand in for its last reward
        self._floor_changes = (np.flatnonzero(np.diff(floor)) + 1).tolist()
        self._floors = floor[[0, *self._floor_changes]].tolist()

    def gains_left(self, frame: int) -> float:
        """The positive reward that the demo still collects after `frame`."""
        return float(self._gains_left[bisect_right(self.reward_frames, frame)])

    def rewards_left(self, frame: int) -> int:
        """How many rewards that is."""
        return len(self.reward_frames) - bisect_right(self.reward_frames, frame)

    def is_matched(
        self, score: float, gains_left: float, rewards_left: int, goal_frame: int
    ) -> bool:
        """The score alone is no test: a demo that loses points may have had it all along.

        The deficit excuses rewards that were smaller than the demo's, but none that are missing.
        """
        gained = gains_left <= (_TOLERANCE if rewards_left > 0 else self._deficit)
        return not self.is_race and gained and score >= self.scores[goal_frame] - self._deficit

    def wins_race(self, final_score: float) -> bool:
        return self.is_race and final_score >= self._goal_score - self._deficit

    def is_behind(self, frame: int, score: float) -> bool:
        return bool(score < self._floors[bisect_right(self._floor_changes, frame)])

    def excuses_lost_life(self, start_frame: int, frame: int, lives: int) -> bool:
        """Whether the demo loses a life within the lag of `frame`, and has no more left."""
        nearby = self._lives[max(frame - self._lag - 1, start_frame) : frame + self._lag + 1]
        return bool((np.diff(nearby) < 0).any() and lives >= nearby.min())
