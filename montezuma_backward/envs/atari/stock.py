"""ALE's own Gymnasium environment: make one, read a user's, and correct what it reports."""

from typing import Any, NamedTuple

import ale_py
import gymnasium as gym
import numpy as np

from montezuma_backward.envs.atari.corrections import CLOCKS, counter_size, unwrapped
from montezuma_backward.errors import UserError

_Env = gym.Env[Any, Any]


def make_stock_env(
    game: str,
    sticky: float,
    max_frames: int,
    mode: int | None = None,
    difficulty: int | None = None,
) -> _Env:
    """One frame to a step, for `AtariPreprocessing` to wrap.

    That reads the screens that it needs by itself, and takes only their size from the space. So
    each frame's own observation is the cheapest one.
    """
    env = ale_py.AtariEnv(
        game,
        mode,
        difficulty,
        obs_type="ram",
        frameskip=1,
        repeat_action_probability=sticky,
        max_num_frames_per_episode=min(max_frames, 2**31 - 1),  # ALE counts in a C int
        render_mode="rgb_array",
    )
    env.observation_space = gym.spaces.Box(0, 255, (*env.ale.getScreenDims(), 3), np.uint8)
    return env


def is_stock_env(env: _Env) -> bool:
    return isinstance(env.unwrapped, ale_py.AtariEnv)


class StockOptions(NamedTuple):
    game: str
    mode: int | None
    difficulty: int | None
    frameskip: int | tuple[int, int]
    obs_type: str
    full_action_space: bool


def options_of(env: _Env) -> StockOptions:
    """What a stock environment was made with."""
    stock: Any = env.unwrapped
    for option in ("continuous", "sound_obs"):
        if getattr(stock, option):
            raise UserError(f"{option}=True cannot be used. Make the environment without it.")
    full = list(stock._action_set[: stock.action_space.n]) != list(stock.ale.getMinimalActionSet())
    made_with = stock._game_mode, stock._game_difficulty, stock._frameskip, stock._obs_type
    return StockOptions(stock._game, *made_with, full)


class Corrected(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Gives the reward and the game's end as `Emulator` does."""

    def __init__(self, env: _Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        game = env.get_wrapper_attr("_game")
        self._counter_size, self._clock = counter_size(game), CLOCKS.get(game)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._clock and not self.get_wrapper_attr("ale").getRAM()[self._clock].any():
            terminated = True
        return observation, unwrapped(reward, self._counter_size), terminated, truncated, info


class NoopStart(gym.Wrapper[Any, Any, Any, Any]):
    """The no-op start of `AtariPreprocessing`, for a game whose action 0 is no no-op."""

    def __init__(self, env: _Env, noop_max: int) -> None:
        super().__init__(env)
        stock: Any = env.unwrapped
        self._noop_max, self._noop = noop_max, int(stock.action_space.n)
        stock._action_set = [*stock._action_set[: self._noop], ale_py.Action.NOOP]

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        for _ in range(self.np_random.integers(1, self._noop_max + 1)):
            observation, *_, info = self.env.step(self._noop)
        return observation, info
