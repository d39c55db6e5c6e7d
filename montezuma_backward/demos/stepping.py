"""Replay a demo of an environment other than Atari's, checking every reward."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from montezuma_backward.demos.replay import ReplayError
from montezuma_backward.envs.atari.emulator import find_game
from montezuma_backward.envs.atari.stock import is_stock_env
from montezuma_backward.envs.tasks import making
from montezuma_backward.errors import UserError

if TYPE_CHECKING:
    from montezuma_backward.demos.demo import Demo

TOLERANCE: dict[str, Any] = {"rtol": 1e-5, "atol": 1e-6}  # physics rounds differently elsewhere
_CURE = "Check that it is for this environment, and that reset(seed=) fixes all of its randomness."


def check_reward(demo: "Demo", frame: int, actual: float) -> None:
    if not np.isclose(actual, wanted := demo.rewards[frame - 1], **TOLERANCE):
        cause = f"it records a reward of {wanted:g}, but the game gives {actual:g}"
        raise ReplayError.at(frame, demo.game, demo.rewards, cause, _CURE)


def name_of(env: gym.Env[Any, Any]) -> str:
    """For its demos. A name such as Blackjack-v1 must not pass for an Atari game's."""
    spec = env.spec or env.unwrapped.spec
    name = spec.id if spec else type(env.unwrapped).__name__
    return f"gymnasium:{name}" if find_game(name) and not is_stock_env(env) else name


def env_of(demo: "Demo", named: str | None = None, renders: bool = False) -> gym.Env[Any, Any]:
    """The one that the user has `named`, or else the demo's own, unless that needs an import."""
    if not (named or making.is_plain_id(demo.game)):
        raise UserError(f"The demo is of {demo.game!r}. Name its environment as --game module:id.")
    return making.make(making.find_spec(named or demo.game), renders)


def replay(demo: "Demo", env: gym.Env[Any, Any]) -> Iterator[int]:
    """Yields each frame that it reaches, from 0."""
    making.reset(env, demo.seed, demo.options)
    yield 0
    for frame, action in enumerate(making.playable(demo.actions, env.action_space), 1):
        check_reward(demo, frame, float(env.step(action)[1]))
        yield frame
