"""The interface through which training and evaluation reach any kind of environment."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn, Protocol

import gymnasium as gym
import numpy as np

from montezuma_backward.config import PlayConfig, TrainConfig
from montezuma_backward.config.evaluate import ProtocolName
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.replay import PaceCounter, Replay, Reset, StateMatcher
from montezuma_backward.envs.tasks import pictures
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.errors import UserError

Env = gym.Env[Any, Any]


class LevelCounter(Protocol):
    levels: int  # finished so far

    def is_endless(self, reward: float) -> bool:
        """Call after every step. Returns whether its reward comes from a bug that pays for ever."""


class Simulator(ABC):
    """It holds only its config, so that it can be sent to workers."""

    protocols: tuple[str, ...] = ("sticky", "epsilon", "deterministic", "stock")
    default_protocol: ProtocolName = "sticky"
    reuses_envs = False  # whether `reset` leaves nothing of a stock environment's last episode

    def __init__(self, config: TrainConfig) -> None:
        self.config = config

    def prepare(self) -> None:
        """Look up what a worker could not, before it is sent to one."""
        return

    def versions(self) -> dict[str, str]:
        """Of what a score depends on, for its results file."""
        return {}

    def load_demos(self, path: Path) -> list[Demo]:
        return [Demo.load(path)]

    @abstractmethod
    def replay(self, demo: Demo) -> Replay:
        """Also verifies the demo."""

    def replays(self, demos: Sequence[Demo]) -> Sequence[Replay]:
        return [self.replay(demo) for demo in demos]

    def goal(self, replays: Sequence[Replay]) -> Goal | None:
        """What counts as a success, where there is more to say than the score."""
        return None

    @abstractmethod
    def training_env(self, play: PlayConfig) -> Env:
        """One that `replay` can place, and whose steps are the agent's."""

    def demo_actions(self, replay: Replay) -> np.ndarray:
        """The action to imitate at each step of the demo."""
        return replay.demo.actions

    def state_matcher(self, replay: Replay) -> StateMatcher:
        """With one, the training environment must be `Branchable`."""
        self.refuse("tracking.enabled")

    def pace_counter(self, replay: Replay, address: int) -> PaceCounter:
        self.refuse("tracking.pace")

    @abstractmethod
    def stock_env(self, sticky: float, max_frames: int) -> Env:
        """For evaluation: the environment as its makers ship it, one frame to a step."""

    @abstractmethod
    def wrap(self, env: Env, action_count: int, noop_max: int) -> Env:
        """Give a stock environment the agent's steps and observations."""

    def policy_input(self, observation: np.ndarray) -> np.ndarray:
        """An observation of a wrapped environment, as training would have given it."""
        return observation

    def reset(self, env: Env, seed: int) -> Reset:
        """Begin an evaluation episode."""
        return env.reset(seed=seed)

    def opening_action(self, env: Env) -> int | None:
        """The action that must begin an evaluation episode, if there is one."""
        return None

    def level_counter(self, env: Env) -> LevelCounter | None:
        """For an evaluation episode of a game that has levels to count or bugs to catch."""
        return None

    def frames_per_second(self, env: Env) -> tuple[int, int]:
        """Of a stock environment, and of its steps once it is wrapped."""
        rate = pictures.frames_per_second(env)
        return rate, rate

    def transcribed(self, env: Env, actions: list[int]) -> Env:
        """A stock environment that appends the action that each frame really had to `actions`."""
        self.refuse("save_demo=")

    def refuse(self, feature: str) -> NoReturn:
        raise UserError(f"{feature} is for Atari games, and cannot be used with env=.")
