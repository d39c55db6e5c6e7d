"""Any Gymnasium environment whose state can be saved and restored, named by its id."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from montezuma_backward.config import PlayConfig, TrainConfig
from montezuma_backward.demos import trajectories
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.replay import Replay, Reset
from montezuma_backward.envs.simulator import Env, Simulator
from montezuma_backward.envs.tasks import making, seeds
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.envs.tasks.observations import for_policy
from montezuma_backward.envs.tasks.replay import StepReplay
from montezuma_backward.envs.tasks.states import with_states
from montezuma_backward.errors import UserError

_CHECKED_DEMOS = 3  # on which restores are tried


class _ResetOptions(gym.Wrapper[Any, Any, Any, Any]):
    """Gives `reset` those options, unless it is given others."""

    def __init__(self, env: Env, options: dict[str, Any]) -> None:
        super().__init__(env)
        self._options = options

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        return making.reset(self.env, seed, options or self._options)


class RestorableSimulator(Simulator):
    """A step is one frame."""

    def __init__(self, config: TrainConfig) -> None:
        super().__init__(config)
        self._has_new_worlds = config.curriculum.forward and config.env_seed is None
        if config.curriculum.forward:
            self.default_protocol = "stock"

    @cached_property
    def _spec(self) -> EnvSpec:
        return making.find_spec(str(self.config.env))

    def prepare(self) -> None:
        """With its spec, a worker can make an environment that only a script has registered."""
        self._spec = self._spec

    def load_demos(self, path: Path) -> list[Demo]:
        if trajectories.is_trajectory_list(path):
            return trajectories.kept_demos(
                path, trajectories.read(path, self._spec, self.config.reset_options)
            )
        return super().load_demos(path)

    def replay(self, demo: Demo) -> StepReplay:
        return self.replays([demo])[0]

    def replays(self, demos: Sequence[Demo]) -> list[StepReplay]:
        with closing(self.wrap(self._make())) as env:
            return [StepReplay(env, demo, n < _CHECKED_DEMOS) for n, demo in enumerate(demos)]

    def goal(self, replays: Sequence[Replay]) -> Goal:
        own = cast("Sequence[StepReplay]", replays)
        goals = [replay.goal for replay in own]
        has_goal = any(replay.goal.is_final or replay.said_failure for replay in own)
        failing = [number for number, goal in enumerate(goals, 1) if not goal.is_final]
        if has_goal and failing and self.config.curriculum.forward:
            raise UserError(f"Demo {failing[0]} does not reach the goal. Use only demos that do.")
        return min(goals)  # the easiest

    def training_env(self, play: PlayConfig) -> Env:
        for key in ("epsilon", "noop_max", "fire_on_reset"):
            if getattr(play, key):
                self.refuse(f"play.{key}")
        env = self._make(renders=bool(self.config.video_every))
        return self.wrap(_played(env, play.sticky, play.max_episode_frames))

    def stock_env(self, sticky: float, max_frames: int) -> Env:
        return _played(self._make(renders=True), sticky, max_frames)

    def wrap(self, env: Env, action_count: int = 0, noop_max: int = 0) -> Env:
        return for_policy(env, self.config.policy.encoder in (None, "convolutional"))

    def reset(self, env: Env, seed: int) -> Reset:
        if self._has_new_worlds:
            return env.reset(seed=seeds.EVALUATION[seed % len(seeds.EVALUATION)])
        # The seed may build the environment's world, and the agent learned the demo's.
        first = env.reset(seed=self.config.env_seed or 0)
        env.np_random = np.random.default_rng(seed)
        return first

    def _make(self, renders: bool = False) -> Env:
        env, options = making.make(self._spec, renders), self.config.reset_options
        return with_states(_ResetOptions(env, options) if options else env)


def _played(env: Env, sticky: float, max_frames: int) -> Env:
    # Even at 0, that wrapper would draw from the environment's own generator.
    env = gym.wrappers.StickyAction(env, sticky) if sticky else env
    return gym.wrappers.TimeLimit(env, max_frames)
