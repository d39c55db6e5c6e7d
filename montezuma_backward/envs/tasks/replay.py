"""A demo made ready for a `Restorable` environment, and the check that its restores are whole."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.stepping import TOLERANCE, check_reward
from montezuma_backward.envs.replay import Reset
from montezuma_backward.envs.simulator import Env
from montezuma_backward.envs.tasks import making
from montezuma_backward.envs.tasks.goal import Goal, said_success
from montezuma_backward.envs.tasks.states import AttributeState
from montezuma_backward.errors import UserError

_CHECKED_STARTS, _CHECKED_STEPS = 6, 500
_PLAIN_WRAPPERS = (
    gym.wrappers.OrderEnforcing,
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.RecordEpisodeStatistics,
    gym.wrappers.TimeLimit,
    gym.wrappers.TransformObservation,
)


def _observes_only_state(env: Env) -> bool:
    """A wrapper outside the part that is restored, such as a frame stack, may have a memory."""
    while isinstance(env, AttributeState) or (
        isinstance(env, _PLAIN_WRAPPERS) and not hasattr(env, "restore_state")
    ):
        env = env.env
    return hasattr(env, "restore_state") or env is env.unwrapped


def _same(value: Any, other: Any) -> bool:
    if isinstance(value, Mapping):
        return value.keys() == other.keys() and all(_same(value[k], other[k]) for k in value)
    if isinstance(value, tuple):
        return all(map(_same, value, other))
    if np.asarray(value).dtype.kind == "f" and np.shape(value) == np.shape(other):
        return bool(np.allclose(value, other, equal_nan=True, **TOLERANCE))
    return np.array_equal(value, other)


def _forgetful(start: int, step: int, outcome: str) -> UserError:
    return UserError(
        f"restore_state does not bring back all of the state: restored to step {start:,}, the "
        f"demo's own actions give {outcome} at step {step:,}. Give the environment save_state() "
        "and restore_state(state), which copy all that a step uses."
    )


class StepReplay:
    """For a `Restorable` environment, under any wrappers. A step is one frame."""

    frames_per_step = 1

    def __init__(self, env: Env, demo: Demo, checks_restores: bool = True) -> None:
        self.demo, self._actions = demo, making.playable(demo.actions, env.action_space)
        save_state = env.get_wrapper_attr("save_state")
        observation, info = making.reset(env, demo.seed, demo.options)
        saved = [(save_state(), deepcopy(observation), info.get("lives", 0))]
        starts = np.linspace(0, max(demo.frames - 1, 0), _CHECKED_STARTS).astype(int).tolist()
        randoms, endings, said = {}, [], []
        for frame, action in enumerate(self._actions):
            if frame in starts:
                randoms[frame] = deepcopy(env.np_random)
            observation, reward, terminated, _, info = env.step(action)
            check_reward(demo, frame + 1, float(reward))
            saved.append((save_state(), deepcopy(observation), info.get("lives", 0)))
            endings.append(bool(terminated))
            said.append(said_success(info))
        self._states, self._observations, lives = zip(*saved, strict=True)
        self.lives = np.array(lives)
        verdict = None if set(said) <= {None} else any(said)
        self.goal = Goal.of_episode(demo.rewards, any(endings[-1:]), verdict)
        self.said_failure = verdict is False
        # None where the rewards say which frame it is.
        self.goal_frame = said.index(True) + 1 if verdict else None
        if self.goal.kind == "finish":
            self.goal_frame = demo.frames
        if checks_restores:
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
                    seen, reward, terminated, *_ = env.step(self._actions[frame])
                except Exception as error:  # straight play took this step
                    raise _forgetful(start, frame + 1, repr(error)) from error
                differs = {
                    "reward": not _same(float(reward), demo.rewards[frame]),
                    "ending": terminated != endings[frame],
                    "observation": comparable and not _same(seen, self._observations[frame + 1]),
                }
                if what := next(filter(differs.get, differs), None):
                    raise _forgetful(start, frame + 1, f"another {what}")

    def _repeats_observations(self, env: Env) -> bool:
        """Noise that the seed does not fix is no fault of a restore."""
        making.reset(env, self.demo.seed, self.demo.options)
        steps = zip(self._actions[:_CHECKED_STEPS], self._observations[1:], strict=False)
        return all(_same(env.step(action)[0], expected) for action, expected in steps)

    def place(self, env: Env, frame: int) -> Reset:
        env.reset()  # for wrappers that count steps
        random = env.np_random  # if it came back with the state, every episode would be alike
        env.get_wrapper_attr("restore_state")(self._states[frame])
        env.np_random = random
        return deepcopy(self._observations[frame]), {"lives": int(self.lives[frame])}

    @property
    def images(self) -> np.ndarray:
        return self.observations(np.arange(self.demo.frames + 1))[:, -1]

    def observations(self, frames: np.ndarray) -> np.ndarray:
        """Those that are no arrays, such as dicts, come as an array of objects."""
        first = self._observations[0]
        nested = isinstance(first, dict | tuple)
        kind = np.dtype(object if nested else (np.asarray(first).dtype, np.shape(first)))
        return np.fromiter((self._observations[frame] for frame in frames), kind, len(frames))
