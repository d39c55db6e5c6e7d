"""The episodes from the game's start that score an agent while it trains."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from montezuma_backward.config import STICKY, PlayConfig
from montezuma_backward.curriculum.goal_rule import own_episode_limit
from montezuma_backward.envs.episodes import EndReason, EpisodeRecord
from montezuma_backward.envs.replay import Replay, Reset
from montezuma_backward.envs.simulator import Simulator
from montezuma_backward.envs.tasks import seeds
from montezuma_backward.envs.tasks.goal import Goal

SPARE_FRAMES = 1000


class EvaluationEpisode(gym.Wrapper[Any, Any, Any, Any]):
    """Sticky actions, all lives and the game's own score.

    To save frames it ends when it has gone without a reward a little longer than any demo does.
    """

    def __init__(self, simulator: Simulator, replays: Sequence[Replay]) -> None:
        play = PlayConfig(sticky=STICKY, fire_on_reset=simulator.config.play.fire_on_reset)
        super().__init__(simulator.training_env(play))
        demos, self._replay = [replay.demo for replay in replays], replays[0]
        gains = [np.flatnonzero(demo.rewards > 0) for demo in demos]
        # A race is played to its end: to stop it early would raise its score.
        gaps = [
            np.diff(at, prepend=0).max() if at.size else play.max_episode_frames for at in gains
        ]
        self._goal_score = float(max(demo.scores.max() for demo in demos))
        self._patience_frames = int(max(gaps)) + SPARE_FRAMES

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        if seed is not None:
            self.np_random, _ = seeding.np_random(seed)
        self._score, self._frames, self._gained_at = 0.0, 0, 0
        return self._replay.place(self.env, 0)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, raw_reward, game_over, timed_out, info = self.env.step(action)
        reward = float(raw_reward)
        self._score += reward
        self._frames += info.get("frames", 1)
        if reward > 0:
            self._gained_at = self._frames
        endings: dict[EndReason, bool] = {
            "game_over": game_over,
            "fell_behind": self._frames - self._gained_at > self._patience_frames,
            "time_limit": timed_out,
        }
        reason = next((reason for reason, happened in endings.items() if happened), None)
        if reason:
            success = self._score >= self._goal_score
            info["record"] = EpisodeRecord(0, self._frames, self._score, success, reason)
        return observation, reward, reason is not None, False, info


class UnseenEpisode(gym.Wrapper[Any, Any, Any, Any]):
    """From one of the environment's own starts that training never has, to the goal or the end."""

    def __init__(self, simulator: Simulator, goal: Goal, demo_frames: int) -> None:
        play = PlayConfig(max_episode_frames=own_episode_limit(demo_frames))
        super().__init__(simulator.training_env(play))
        self._goal, self._random = goal, np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self._score, self._frames, unseen = 0.0, 0, seeds.PERIODIC_EVALUATION
        self._seed = unseen[self._random.integers(len(unseen))]
        return self.env.reset(seed=self._seed)[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observation, reward, game_over, timed_out, info = self.env.step(action)
        self._score += float(reward)
        self._frames += 1
        success = self._goal.is_reached(float(reward), game_over, info)
        if not (success or game_over or timed_out):
            return observation, float(reward), False, False, {}
        reason: EndReason = "goal" if success else "game_over" if game_over else "time_limit"
        success = success or self._goal.is_matched(self._score)
        record = EpisodeRecord(0, self._frames, self._score, success, reason, seed=self._seed)
        return observation, float(reward), True, False, {"record": record}
