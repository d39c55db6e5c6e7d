"""The environment that training steps, and its rewards. Workers load this, so it has no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.config import RewardConfig, TrainConfig, components
from montezuma_backward.curriculum.replay_reset import DemoSource, ReplayResetEnv
from montezuma_backward.curriculum.score_trace import last_start_of
from montezuma_backward.demos.hazards import is_race
from montezuma_backward.envs.replay import Replay, Reset
from montezuma_backward.envs.simulator import Env, Simulator


def fitted_discount(config: TrainConfig, replays: Sequence[Replay]) -> float:
    steps = np.mean([last_start_of(r, config.curriculum) / r.frames_per_step + 1 for r in replays])
    return max(config.ppo.discount, float((config.ppo.demo_discount or 0) ** (1 / steps)))


def scaled_to_demos(
    config: RewardConfig, replays: Sequence[Replay], discount: float
) -> RewardConfig:
    """With `scale` multiplied by demo_value / mean_t |sum_k discount^k * r_{t+k}|."""
    if config.clip and all(is_race(replay.demo.rewards) for replay in replays):
        # Clipped, every step of a race costs the same, and so does a missed gate.
        config = config.replaced({"clip": False, "demo_value": config.demo_value or 1.0})
    if config.demo_value is None:
        return config
    values = []
    for replay in replays:
        rewards = replay.demo.rewards[: getattr(replay, "goal_frame", None)]
        steps = np.arange(0, len(rewards), replay.frames_per_step)
        rewards, value = np.add.reduceat(rewards, steps), 0.0
        for reward in (np.sign(rewards) if config.clip else rewards)[::-1].tolist():
            value = reward + discount * value
            values.append(abs(value))
    mean = np.mean(values) or config.demo_value  # a demo with no reward is refused elsewhere
    return config.model_copy(update={"scale": config.scale * config.demo_value / mean})


class LearningReward(gym.Wrapper[Any, Any, Any, Any]):
    """Clips and scales the game's reward, and adds the one for progress along a route.

    A clipped gain within `burst_steps` of the last counts for less. A bonus that is paid in fifty
    parts would otherwise outweigh the whole route.
    """

    def __init__(self, env: gym.Env[Any, Any], config: RewardConfig, burst_steps: int = 1) -> None:
        super().__init__(env)
        self._config, self._burst_steps, self._since_gain = config, burst_steps, burst_steps

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        self._since_gain = self._burst_steps
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, game_reward, terminated, truncated, info = self.env.step(action)
        config, reward = self._config, float(game_reward)
        self._since_gain += 1
        if config.clip and reward > 0:
            reward, self._since_gain = min(self._since_gain / self._burst_steps, 1), 0
        elif config.clip and reward < 0:
            reward = -1
        reward = config.scale * reward + config.progress * info["progress"]
        if terminated and not info["record"].success:
            reward -= config.failure + config.stall * (info["record"].reason == "fell_behind")
        return observation, reward, terminated, truncated, info


@dataclass(frozen=True)
class EnvFactory:
    simulator: Simulator
    demos: Sequence[DemoSource]
    reward: RewardConfig
    start_rule: type | None = None  # a worker cannot import one from a script or a notebook
    burst_steps: int = 1

    def __call__(self) -> Env:
        components.register(self.start_rule)
        config = self.simulator.config
        env = ReplayResetEnv(
            self.simulator.training_env(config.play), self.demos, config.curriculum
        )
        return LearningReward(env, self.reward, self.burst_steps)
