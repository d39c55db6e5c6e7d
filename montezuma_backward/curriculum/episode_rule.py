"""How an episode begins inside a demo and how it ends: the interface, and the paper's rule."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.score_trace import ScoreTrace
from montezuma_backward.envs.episodes import EndReason
from montezuma_backward.envs.replay import Replay, Reset
from montezuma_backward.envs.simulator import Env


class EpisodeRule(ABC):
    """There is one for each environment and demo. Game over and lost lives are not its concern."""

    # Of the episode under way.
    start_frame: int
    frame: int  # where in the demo it has got to
    score: float
    success: bool
    goal_frame: int | None = None  # set before `begin`: one of `goal_frames`, or the demo's end

    goal_frames: Sequence[int] = ()  # the nearer goals that a start rule may ask for
    goal_is_final = False  # whether the task is over at its goal, or only the demo

    def __init__(self, env: Env, replay: Replay, config: CurriculumConfig) -> None:
        self.env, self.replay, self.config = env, replay, config
        self.trace = ScoreTrace(replay, config)
        self.start_frames = np.arange(0, self.trace.last_start + 1, replay.frames_per_step)

    @abstractmethod
    def begin(self, frame: int, exact: bool) -> Reset:
        """Start an episode at `frame`, or near it unless `exact`."""

    @abstractmethod
    def step(self, observation: np.ndarray, reward: float, frames: int) -> float:
        """Take note of a step. Returns the progress to reward, in steps of the demo."""

    def notice(self, reward: float, game_over: bool, info: Mapping[str, Any]) -> None:
        """Called after `step`, with what else the environment said."""
        return

    @abstractmethod
    def end_reason(self) -> EndReason | None:
        """Why the episode ends here, if it does."""

    def finish(self) -> None:
        """Called after the step at which the game is over."""
        self.success = self.success or self.trace.wins_race(self.score)

    def begin_next_life(self) -> Reset | None:
        """After a lost life, perhaps start an episode right there."""
        return None

    def frames_to_imitate(self, wait_frames: int) -> np.ndarray:
        return self.start_frames

    def reached_frame(self) -> int | None:
        """The furthest frame of the demo that the agent matched, if the rule can tell."""
        return None


EpisodeRuleFactory = Callable[[Env, CurriculumConfig], EpisodeRule]


class ScoreRule(EpisodeRule):
    """Keep up with the demo's score, and match it at the end. `frame` keeps the demo's time."""

    def __init__(self, env: Env, replay: Replay, config: CurriculumConfig) -> None:
        super().__init__(env, replay, config)
        self.goal_frames = self.trace.reward_frames

    def begin(self, frame: int, exact: bool) -> Reset:
        self._goal = goal = self.goal_frame or self.trace.goal_frame
        self.start_frame = self.frame = frame
        self.score, self.success = float(self.trace.scores[frame]), False
        self._gains_left = self.trace.gains_left(frame) - self.trace.gains_left(goal)
        self._rewards_left = self.trace.rewards_left(frame) - self.trace.rewards_left(goal)
        self._last_frame = math.inf
        return self.replay.place(self.env, frame)

    def step(self, observation: np.ndarray, reward: float, frames: int) -> float:
        self.frame += frames
        if reward:
            self.score += reward
            self._gains_left -= max(reward, 0.0)
            self._rewards_left -= reward > 0
            left = self._gains_left, self._rewards_left
            if not self.success and self.trace.is_matched(self.score, *left, self._goal):
                self.success = True
                exponent = self.env.np_random.uniform(0, self.config.extra_frames_log)
                self._last_frame = self.frame + int(math.exp(exponent))
        return 0

    def end_reason(self) -> EndReason | None:
        if self.success:
            return "goal" if self.frame >= self._last_frame else None
        late = self.frame >= self._goal + self.config.allowed_lag
        if not self.config.enabled:
            return None
        if self.trace.is_race:  # a termination would spare the agent the cost of the rest
            return "time_limit" if late else None
        return "fell_behind" if late or self.trace.is_behind(self.frame, self.score) else None
