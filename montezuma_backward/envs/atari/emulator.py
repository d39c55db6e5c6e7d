"""The one door to ALE."""

import difflib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import ale_py
import gymnasium as gym
import lz4.block
import numpy as np
from ale_py import roms

from montezuma_backward.config.types import RAM_BYTES as RAM_BYTES
from montezuma_backward.errors import UserError

ALE_VERSION: str = ale_py.__version__
FRAMES_PER_SECOND = 60

gym.register_envs(ale_py)  # so that `gymnasium.make("ALE/...")` works for whoever imports us
ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


@cache
def rom_checksums() -> dict[str, str]:
    """The md5 of every ROM that comes with ale-py, by game."""
    table = json.loads(Path(roms.__file__).with_name("md5.json").read_bytes())
    return {name.removesuffix(".bin"): md5 for name, md5 in table.items()}


def _letters(name: str) -> str:
    bare = re.sub(r"^ale/|(noframeskip|deterministic)?-v\d+$", "", name.strip().lower())
    return re.sub(r"[^a-z0-9]", "", bare)


def _games_by_letters() -> dict[str, str]:
    return {"montezuma": "montezuma_revenge"} | {_letters(rom): rom for rom in rom_checksums()}


def find_game(name: str) -> str | None:
    """ALE's name for `montezuma`, `MontezumaRevenge`, `ALE/MontezumaRevenge-v5` and the like."""
    return _games_by_letters().get(_letters(name))


def resolve_game(name: str) -> str:
    """As `find_game`, but refuses a name that is no game."""
    if game := find_game(name):
        return game
    games = _games_by_letters()
    close = difflib.get_close_matches(_letters(name), games, n=1)
    cure = f"Did you mean {games[close[0]]}?" if close else "Use a name such as montezuma or pong."
    raise UserError(f"ALE has no game called {name!r}. {cure}")


def make_stock_env(game: str, sticky: float, max_frames: int) -> gym.Env[Any, Any]:
    """ALE's own Gymnasium environment, one frame to a step, for `AtariPreprocessing` to wrap.

    That reads the screens that it needs by itself, and takes only their size from the space. So
    each frame's own observation is the cheapest one.
    """
    env = ale_py.AtariEnv(
        game,
        obs_type="ram",
        frameskip=1,
        repeat_action_probability=sticky,
        max_num_frames_per_episode=max_frames,
        render_mode="rgb_array",
    )
    env.observation_space = gym.spaces.Box(0, 255, (*env.ale.getScreenDims(), 3), np.uint8)
    return env


def is_stock_env(env: gym.Env[Any, Any]) -> bool:
    return isinstance(env.unwrapped, ale_py.AtariEnv)


def gymnasium_id(game: str) -> str:
    return f"ALE/{resolve_game(game).title().replace('_', '')}-v5"


class Emulator:
    """A console just switched on, with no randomness. Actions index the minimal action set."""

    def __init__(self, game: str, ale: ale_py.ALEInterface | None = None) -> None:
        """Load `game`, into the console `ale` if one is given."""
        self.game = resolve_game(game)
        rom = roms.get_rom_path(self.game)
        # ALE ends the whole process when asked to load a ROM that it has no rules for.
        if rom is None or not ale_py.ALEInterface.isSupportedROM(rom):
            raise UserError(f"ALE has the ROM of {self.game} but cannot run it. Pick another game.")
        self.ale = ale or ale_py.ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("random_seed", 0)
        self.ale.loadROM(rom)
        self.ale.reset_game()
        self.action_set = self.ale.getMinimalActionSet()
        self.action_names = [action.name for action in self.action_set]
        self.power_on_state = self.save()

    def act(self, action: int) -> int:
        """Play one frame and return its reward."""
        return self.ale.act(self.action_set[action])

    def hold(self, action: int, frames: int) -> list[int]:
        """Play several frames, and return the reward of each."""
        act, command = self.ale.act, self.action_set[action]
        return [act(command) for _ in range(frames)]

    def action_named(self, name: str) -> int | None:
        return self.action_names.index(name) if name in self.action_names else None

    def screen(self) -> np.ndarray:
        return self.ale.getScreenRGB()

    def grey_screen(self) -> np.ndarray:
        return self.ale.getScreenGrayscale()

    def game_over(self) -> bool:
        return self.ale.game_over()

    def lives(self) -> int:
        return self.ale.lives()

    def ram(self) -> np.ndarray:
        return self.ale.getRAM()

    def write_ram(self, values: dict[int, int]) -> None:
        for address, value in values.items():
            self.ale.setRAM(address, value)

    def save(self) -> bytes:
        return self.ale.cloneState().serialize()

    def restore(self, state: bytes) -> None:
        """ALE checks nothing here, and the screen stays stale until the next frame."""
        if state == self.power_on_state and not _restores_power_on(self.game):
            self.ale.reset_game()
        self.ale.restoreState(ale_py.ALEState(state))

    def shrink(self, state: bytes) -> bytes:
        """A state in a few hundred bytes: most of it never changes."""
        return bytes(lz4.block.compress(state, dict=self.power_on_state))

    def expand(self, packed: bytes) -> bytes:
        return bytes(lz4.block.decompress(packed, dict=self.power_on_state))

    def pack(self) -> bytes:
        return self.shrink(self.save())

    def unpack(self, packed: bytes) -> None:
        self.restore(self.expand(packed))


@cache
def _restores_power_on(game: str) -> bool:
    """In Qbert and Tetris the first state needs a reset too, which costs as much as 70 frames."""
    emulator, states = Emulator(game), []
    for _ in range(2):
        for _ in range(8):
            emulator.act(0)
        states.append(emulator.save())
        emulator.ale.restoreState(ale_py.ALEState(emulator.power_on_state))
    return states[0] == states[1]
