"""The environments that one process steps, and the shared arrays that it writes to."""

import mmap
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import gymnasium as gym
import numpy as np

from montezuma_backward.envs.episodes import EpisodeRecord


def anonymous_file() -> BinaryIO:
    """Memory to share. It has no name, so not even `kill -9` can leave it behind."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("montezuma_backward"), "r+b")
    return tempfile.TemporaryFile()


class SharedSteps:
    """One row per environment. Each step overwrites the one before."""

    def __init__(
        self, descriptor: int, count: int, space: gym.Space[Any], action_space: gym.Space[Any]
    ) -> None:
        observation = (space.dtype, (count, *(space.shape or ())))
        layout = np.dtype(
            [
                ("actions", action_space.dtype, (count, *(action_space.shape or ()))),
                *((name, np.int64, (count,)) for name in ("frames", "demos", "demo_frames")),
                *((name, np.float32, (count,)) for name in ("rewards", "logit_scales")),
                *((name, *observation) for name in ("observations", "final_observations")),
                *((name, np.bool_, (count,)) for name in ("idle", "terminated", "truncated")),
            ],
            align=True,
        )
        os.ftruncate(descriptor, layout.itemsize)
        arrays = np.ndarray((), layout, mmap.mmap(descriptor, layout.itemsize))
        self.actions = arrays["actions"]
        self.idle = arrays["idle"]  # these sit the step out
        self.frames = arrays["frames"]  # emulated by the step and any reset after it
        self.rewards = arrays["rewards"]
        self.terminated = arrays["terminated"]
        self.truncated = arrays["truncated"]
        self.final_observations = arrays["final_observations"]  # only where truncated
        # Where an episode ended, these already belong to the next.
        self.observations = arrays["observations"]
        self.demos = arrays["demos"]
        self.demo_frames = arrays["demo_frames"]
        self.logit_scales = arrays["logit_scales"]

    def void(self, rows: list[int]) -> None:
        """Make the last step of `rows` one in which nothing happened."""
        for values in (self.frames, self.rewards, self.terminated, self.truncated):
            values[rows] = 0


EnvFactory = Callable[[], gym.Env[Any, Any]]


class EnvGroup:
    def __init__(
        self, factories: Sequence[EnvFactory], first_row: int, count: int, memory: int
    ) -> None:
        """Its environments take the rows from `first_row` on, of `count` in the file `memory`."""
        self._envs = {row: factory() for row, factory in enumerate(factories, first_row)}
        self.spaces = self._envs[first_row].observation_space, self._envs[first_row].action_space
        self.steps = SharedSteps(memory, count, *self.spaces)
        # Emulators that can run ahead of their step do so together: see `AtariSteps.emulate`.
        games = ((row, env.unwrapped) for row, env in self._envs.items())
        self._games = [(row, game) for row, game in games if hasattr(game, "emulate")]

    def reset(self, seeds: Sequence[int]) -> None:
        for row, env in self._envs.items():
            observation, info = env.reset(seed=seeds[row])
            self.steps.frames[row] = info.get("frames", 0)
            self._show(row, observation, info)

    def step(self) -> list[EpisodeRecord]:
        """Take the actions in the shared arrays, and reset at once where an episode ends."""
        steps, records = self.steps, []
        actions = steps.actions.tolist() if steps.actions.ndim == 1 else steps.actions.copy()
        idle = steps.idle.tolist()
        for row, game in self._games:
            if not idle[row]:
                game.emulate(actions[row])
        for row, env in self._envs.items():
            if idle[row]:
                continue
            observation, reward, terminated, truncated, info = env.step(actions[row])
            frames = info.get("frames", 1)
            steps.rewards[row] = reward
            steps.terminated[row] = terminated
            steps.truncated[row] = truncated and not terminated
            if terminated or truncated:
                if not terminated:
                    steps.final_observations[row] = observation
                if "record" in info:
                    records.append(info["record"])
                observation, info = env.reset()
                frames += info.get("frames", 0)
            steps.frames[row] = frames
            self._show(row, observation, info)
        return records

    def _show(self, row: int, observation: np.ndarray, info: dict[str, Any]) -> None:
        self.steps.observations[row] = observation
        self.steps.demos[row] = info.get("demo", 0)
        self.steps.demo_frames[row] = info.get("frame", 0)
        self.steps.logit_scales[row] = info.get("logit_scale", 1.0)

    def set_attr(self, name: str, value: Any) -> None:
        for env in self._envs.values():
            env.set_wrapper_attr(name, value)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()
