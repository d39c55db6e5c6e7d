"""From an id to a Gymnasium environment, and the actions and resets that it takes."""

import io
import re
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from montezuma_backward.errors import UserError

MAX_ACTIONS = 256  # discrete ones, or numbers in a continuous one
_LIBRARIES = ("minigrid", "gymnasium_robotics")
_CURE = (
    "MuJoCo and MiniGrid need the package's `robotics` and `minigrid` extras. Write your own as "
    "module:id, where the module is installed or in this folder, and registers the id."
)


def is_plain_id(name: str) -> bool:
    """Whether it is an id that imports nothing of the writer's choice, so a file may name it."""
    return bool(re.fullmatch(rf"((gymnasium|{'|'.join(_LIBRARIES)}):)?[\w./-]+-v\d+", name))


def find_spec(name: str) -> EnvSpec:
    module, _, env_id = name.rpartition(":")
    try:
        with redirect_stderr(io.StringIO()):  # gymnasium_robotics prints a notice
            if module:
                import_module(module)
            for library in _LIBRARIES:
                if env_id not in gym.registry:
                    with suppress(ModuleNotFoundError):
                        import_module(library)
        if env_id not in gym.registry:
            with gym.make(env_id) as env:  # it takes an id with no version, or guesses at a slip
                env_id = env.spec.id if env.spec else env_id
        return gym.spec(env_id)
    except (gym.error.Error, ImportError, ValueError) as error:
        raise _cannot_make(name, error) from error


def make(spec: EnvSpec, renders: bool = False) -> gym.Env[Any, Any]:
    """With `renders`, it can draw frames if it has that mode."""
    try:
        env = gym.make(spec.id) if gym.registry.get(spec.id) is spec else spec.make()
        if renders and not env.render_mode and "rgb_array" in env.metadata.get("render_modes", ()):
            with suppress(TypeError):  # it does not take the argument
                env, plain = gym.make(spec, render_mode="rgb_array"), env
                plain.close()
    except (gym.error.Error, ImportError, AssertionError) as error:
        raise _cannot_make(spec.id, error) from error
    space = env.action_space
    is_discrete = isinstance(space, gym.spaces.Discrete) and not space.start
    if not ((is_discrete or is_continuous(space)) and gym.spaces.flatdim(space) <= MAX_ACTIONS):
        raise UserError(
            f"{spec.id} has actions {space}. They must be Discrete, from 0, or a Box of floats "
            f"with one axis, and {MAX_ACTIONS} at most."
        )
    return env


def _cannot_make(name: str, error: BaseException) -> UserError:
    cause = str(error.__cause__ or error).rstrip(".") or f"it raises {type(error).__name__}"
    return UserError(f"Cannot make env={name}: {cause}{'.' * (cause[-1] != '?')} {_CURE}")


def is_continuous(space: gym.Space[Any]) -> bool:
    return isinstance(space, gym.spaces.Box) and len(space.shape) == 1 and space.dtype.kind == "f"


def playable(actions: np.ndarray, space: gym.Space[Any]) -> list[Any]:
    """A demo's actions, as `step` takes them."""
    if is_continuous(space):
        if actions.shape[1:] == space.shape:
            return list(actions.astype(space.dtype))
    elif actions.ndim == 1 and all(map(space.contains, np.unique(actions))):
        return list(actions.tolist())
    raise UserError(f"The demo has actions outside the environment's {space}.")


def reset(
    env: gym.Env[Any, Any], seed: int | None, options: Mapping[str, Any] | None
) -> tuple[Any, dict[str, Any]]:
    """`options` are as a file holds them, with lists where the environment wants arrays."""
    if not options:
        return env.reset(seed=seed)
    try:
        return env.reset(seed=seed, options=_with_arrays(options))
    except (AssertionError, LookupError, TypeError, ValueError) as error:
        cause = " ".join(repr(error)[:200].split())
        raise UserError(f"The environment refuses the options of its reset: {cause}") from error


def _with_arrays(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_arrays(item) for key, item in value.items()}
    return np.array(value) if isinstance(value, list) else value


def with_lists(value: Any) -> Any:
    """Reset options as a file holds them."""
    if isinstance(value, Mapping):
        return {str(key): with_lists(item) for key, item in value.items()}
    return np.asarray(value).tolist()
