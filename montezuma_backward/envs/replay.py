"""A demo made ready for one environment: what `ReplayResetEnv` needs to start anywhere in it."""

from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.replay import check_reward


class Replay(Protocol):
    demo: Demo
    frames_per_step: int
    lives: np.ndarray  # at each frame, 0 included

    def place(self, env: Any, frame: int) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin an episode of `env` at `frame`. Returns what `reset` does."""

    def observations(self, frames: np.ndarray) -> np.ndarray:
        """What the agent would have seen at each of `frames`."""


class StepReplay:
    """For an environment with `save_state()` and `restore_state(state)`. A step is one frame."""

    frames_per_step = 1

    def __init__(self, env: gym.Env[Any, Any], demo: Demo) -> None:
        self.demo = demo
        save_state = env.get_wrapper_attr("save_state")
        observation, info = env.reset(seed=0)
        moments = [(save_state(), np.array(observation), info.get("lives", 0))]
        for frame, action in enumerate(demo.actions.tolist(), 1):
            observation, reward, _, _, info = env.step(action)
            check_reward(frame, demo.game, demo.rewards, float(reward))
            moments.append((save_state(), np.array(observation), info.get("lives", 0)))
        self._states, observations, lives = zip(*moments, strict=True)
        self._observations, self.lives = np.stack(observations), np.array(lives)

    def place(self, env: gym.Env[Any, Any], frame: int) -> tuple[np.ndarray, dict[str, Any]]:
        env.reset()  # for wrappers that count steps
        env.get_wrapper_attr("restore_state")(self._states[frame])
        return self._observations[frame].copy(), {"lives": int(self.lives[frame])}

    def observations(self, frames: np.ndarray) -> np.ndarray:
        return self._observations[frames]
