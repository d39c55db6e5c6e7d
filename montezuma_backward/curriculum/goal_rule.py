"""The episode rule for a task with a goal: reach it, in little more time than the demo took."""

import math
from collections.abc import Mapping
from typing import Any

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.episode_rule import EpisodeRule
from montezuma_backward.envs.episodes import EndReason
from montezuma_backward.envs.replay import Reset
from montezuma_backward.envs.simulator import Env
from montezuma_backward.envs.tasks.goal import Goal, nearly
from montezuma_backward.envs.tasks.replay import StepReplay

_TIME_FACTOR = 1.3


def own_episode_limit(demo_frames: int) -> int:
    """For an environment that has no time limit of its own."""
    return max(10 * demo_frames, 2000)


class GoalRule(EpisodeRule):
    """Where the goal is only a score, an episode must earn what the rest of the demo does."""

    def __init__(self, env: Env, replay: StepReplay, config: CurriculumConfig) -> None:
        super().__init__(env, replay, config)
        self._goal = self._demos_goal = replay.goal
        self.goal_is_final = self._goal.is_final
        # Where most steps pay, to end the episode at its goal would teach the agent to avoid it.
        pays_often = (
            replay.demo.rewards[: self.trace.goal_frame - 1] > 0
        ).sum() * 2 > self.trace.goal_frame
        self._ends_at_goal = self.goal_is_final and not pays_often
        self._never_loses = replay.demo.rewards.min() >= 0

    def begin(self, frame: int, exact: bool) -> Reset:
        self._begin(frame)
        left = self.trace.goal_frame - frame
        if self.config.enabled and (self.goal_is_final or self._never_loses):
            self._last_frame = frame + _TIME_FACTOR * left + self.config.allowed_lag
        elif self.config.enabled:
            self._last_frame = frame + left
        return self.replay.place(self.env, frame)

    def begin_own(self, seed: int, goal: Goal) -> Reset:
        """Start where the environment does, with the `goal` of all demos together."""
        self._begin(0)
        self._goal, self._bar = goal, goal.bar
        self._last_frame = own_episode_limit(self.trace.goal_frame)
        random = self.env.np_random  # it also picks the later starts
        observation, info = self.env.reset(seed=seed)
        self.env.np_random = random
        return observation, {"lives": info.get("lives", 0)}

    def _begin(self, frame: int) -> None:
        self.start_frame = self.frame = frame
        self.score, self.success = float(self.trace.scores[frame]), False
        self._bar = self.score + nearly(self.trace.scores[-1] - self.score)
        self._goal, self._last_frame = self._demos_goal, math.inf

    def step(self, observation: Any, reward: float, frames: int) -> float:
        self.frame += frames
        self.score += reward
        return 0

    def notice(self, reward: float, game_over: bool, info: Mapping[str, Any]) -> None:
        if self.goal_is_final:
            self.success |= self._goal.is_reached(reward, game_over, info)
        else:
            self.success = bool(self.score >= self._bar - self.config.allowed_deficit)

    def finish(self) -> None:
        """`notice` has judged the last step."""

    def end_reason(self) -> EndReason | None:
        if self.success and self._ends_at_goal:
            return "goal"
        return "time_limit" if self.frame >= self._last_frame else None
