"""Any Gymnasium environment that saves and restores its state, named by its id."""

from contextlib import closing, suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.config import PlayConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.replay import check_reward
from montezuma_backward.envs.replay import Reset
from montezuma_backward.envs.simulator import Env, Simulator
from montezuma_backward.errors import UserError

_CHECKED_STARTS, _CHECKED_STEPS = 6, 500
_PLAIN_WRAPPERS = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.TimeLimit,
    gym.wrappers.TransformObservation,
)


class RestorableSimulator(Simulator):
    """A step is one frame, and observations are flattened into a vector."""

    def replay(self, demo: Demo) -> "StepReplay":
        with closing(_flattened(self._make())) as env:
            return StepReplay(env, demo)

    def training_env(self, play: PlayConfig) -> Env:
        for key in ("epsilon", "noop_max", "fire_on_reset"):
            if getattr(play, key):
                self.refuse(f"play.{key}")
        return _flattened(self.stock_env(play.sticky, play.max_episode_frames))

    def stock_env(self, sticky: float, max_frames: int) -> Env:
        return gym.wrappers.TimeLimit(gym.wrappers.StickyAction(self._make(), sticky), max_frames)

    def wrap(self, env: Env, action_count: int, noop_max: int) -> Env:
        return _flattened(env)

    def reset(self, env: Env, seed: int) -> Reset:
        # The seed may build the environment's world, and the agent learned the demo's.
        first = env.reset(seed=self.config.env_seed or 0)
        env.np_random = np.random.default_rng(seed)
        return first

    def _make(self) -> Env:
        name = str(self.config.env)
        try:
            env = gym.make(name)
        except (gym.error.Error, ImportError) as error:
            raise UserError(
                f"Cannot make env={name}: {error.__cause__ or error}. Write it as module:id, where "
                "the module is installed or in this folder, and registers the id with Gymnasium."
            ) from error
        if not isinstance(env.action_space, gym.spaces.Discrete) or env.action_space.start:
            raise UserError(
                f"{name} has actions {env.action_space}. They must be Discrete, from 0."
            )
        return env


def _flattened(env: Env) -> Env:
    """With each observation as one vector of float32. Discrete parts become one-hot."""
    if not env.observation_space.is_np_flattenable:
        raise UserError(f"Observations of {env.observation_space} cannot be made into a vector.")
    env = gym.wrappers.FlattenObservation(env)
    space = gym.spaces.Box(-np.inf, np.inf, env.observation_space.shape, np.float32)
    return gym.wrappers.TransformObservation(env, np.float32, space)


def _observes_only_state(env: Env) -> bool:
    """A wrapper outside the one that restores, such as a frame stack, may have its own memory."""
    while isinstance(env, _PLAIN_WRAPPERS) and not hasattr(env, "restore_state"):
        env = env.env
    return hasattr(env, "restore_state")


def _same(observation: Any, other: Any) -> bool:
    with suppress(AssertionError):
        np.testing.assert_equal(observation, other)  # also for dicts, tuples and NaN
        return True
    return False


def _forgetful(start: int, step: int, outcome: str) -> UserError:
    return UserError(
        f"restore_state does not bring back all of the state: restored to step {start:,}, the "
        f"demo's own actions give {outcome} at step {step:,}. Save and restore a copy of all that "
        "a step uses."
    )


class StepReplay:
    """For a `Restorable` environment, under any wrappers. A step is one frame."""

    frames_per_step = 1

    def __init__(self, env: Env, demo: Demo) -> None:
        if not (env.has_wrapper_attr("save_state") and env.has_wrapper_attr("restore_state")):
            raise UserError(
                "The curriculum needs an Atari environment with no other wrapper around it, "
                "or one with save_state() and restore_state(state)."
            )
        if not all(map(env.action_space.contains, np.unique(demo.actions))):
            raise UserError(f"The demo has actions outside the environment's {env.action_space}.")
        self.demo = demo
        save_state = env.get_wrapper_attr("save_state")
        observation, info = env.reset(seed=demo.seed)
        saved = [(save_state(), deepcopy(observation), info.get("lives", 0))]
        starts = np.linspace(0, max(demo.frames - 1, 0), _CHECKED_STARTS).astype(int).tolist()
        randoms, endings = {}, []
        for frame, action in enumerate(demo.actions.tolist(), 1):
            if frame - 1 in starts:
                randoms[frame - 1] = deepcopy(env.np_random)
            observation, reward, terminated, _, info = env.step(action)
            check_reward(frame, demo.game, demo.rewards, float(reward))
            saved.append((save_state(), deepcopy(observation), info.get("lives", 0)))
            endings.append(bool(terminated))
        self._states, self._observations, lives = zip(*saved, strict=True)
        self.lives = np.array(lives)
        self._check_restores(env, randoms, endings)

    def _check_restores(
        self, env: Env, randoms: dict[int, np.random.Generator], endings: list[bool]
    ) -> None:
        """After a restore, the demo's actions and randomness must give what straight play gave."""
        demo = self.demo
        comparable = _observes_only_state(env) and self._repeats_observations(env)
        for start in [*randoms] * 2:  # playing on may have changed the saved state itself
            self.place(env, start)
            env.np_random.bit_generator.state = randoms[start].bit_generator.state
            for frame in range(start, min(start + _CHECKED_STEPS, demo.frames)):
                try:
                    seen, reward, terminated, *_ = env.step(int(demo.actions[frame]))
                except Exception as error:  # straight play took this step
                    raise _forgetful(start, frame + 1, repr(error)) from error
                differs = {
                    "reward": float(reward) != demo.rewards[frame],
                    "ending": terminated != endings[frame],
                    "observation": comparable and not _same(seen, self._observations[frame + 1]),
                }
                if what := next(filter(differs.get, differs), None):
                    raise _forgetful(start, frame + 1, f"another {what}")

    def _repeats_observations(self, env: Env) -> bool:
        """Noise that the seed does not fix is no fault of a restore."""
        env.reset(seed=self.demo.seed)
        steps = zip(
            self.demo.actions[:_CHECKED_STEPS].tolist(), self._observations[1:], strict=False
        )
        return all(_same(env.step(action)[0], expected) for action, expected in steps)

    def place(self, env: Env, frame: int) -> Reset:
        env.reset()  # for wrappers that count steps
        random = env.np_random  # if it came back with the state, every episode would be alike
        env.get_wrapper_attr("restore_state")(self._states[frame])
        env.np_random = random
        return deepcopy(self._observations[frame]), {"lives": int(self.lives[frame])}

    def observations(self, frames: np.ndarray) -> np.ndarray:
        """Those that are no arrays, such as dicts, come as an array of objects."""
        first = self._observations[0]
        nested = isinstance(first, dict | tuple)
        kind = np.dtype(object if nested else (np.asarray(first).dtype, np.shape(first)))
        return np.fromiter((self._observations[frame] for frame in frames), kind, len(frames))
