"""Assemble the Atari environment that training uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from montezuma_backward.config import CurriculumConfig, PlayConfig, RewardConfig
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari_replay import AtariReplay
from montezuma_backward.envs.replay_reset import ReplayResetEnv


@dataclass(frozen=True)
class AtariFactory:
    replay: AtariReplay
    play: PlayConfig
    reward: RewardConfig
    curriculum: CurriculumConfig
    video_path: Path | None = None
    video_every: int = 1

    def __call__(self) -> gym.Env[Any, Any]:
        observation = self.replay.config
        game = AtariSteps(self.replay.demo.game, observation, self.play)
        env: gym.Env[Any, Any] = ReplayResetEnv(game, self.replay, self.curriculum)
        env = gym.wrappers.TransformReward(env, self._learning_reward)
        if observation.scale_to_float:
            space = gym.spaces.Box(0, 1, observation.shape, np.float32)
            env = gym.wrappers.TransformObservation(env, lambda x: x / np.float32(255), space)
        if self.video_path:
            from montezuma_backward.envs.video import EpisodeVideo  # loads FFmpeg

            env = EpisodeVideo(env, self.video_path, game.metadata["render_fps"], self.video_every)
        return env

    def _learning_reward(self, reward: SupportsFloat) -> float:
        value = float(reward)
        return self.reward.scale * ((value > 0) - (value < 0) if self.reward.clip else value)
