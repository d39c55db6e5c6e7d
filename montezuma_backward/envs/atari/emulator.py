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
from montezuma_backward.envs.atari.corrections import CLOCKS, counter_size
from montezuma_backward.envs.atari.stock import is_stock_env as is_stock_env
from montezuma_backward.envs.atari.stock import make_stock_env as make_stock_env
from montezuma_backward.errors import UserError

ALE_VERSION: str = ale_py.__version__
FRAMES_PER_SECOND = 60
_CPU_MARK, _CPU_STATUS_OFFSET = b"M6502Low", 60  # its name, 6 registers and 7 flags come first
_LONGEST_FRAME = 60  # in calls of `act`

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


def gymnasium_id(game: str) -> str:
    return f"ALE/{resolve_game(game).title().replace('_', '')}-v5"


def is_mid_frame(state: bytes) -> bool:
    """Whether ALE broke off a long frame here. It does not save that it has to finish it."""
    return state[state.index(_CPU_MARK) + _CPU_STATUS_OFFSET] == 0


class Emulator:
    """A console just switched on, with no randomness, and with scores that do not wrap.

    Actions index `commands`: the game's minimal action set, and then the rest of the 18.
    `mode` and `difficulty` are None where they are the game's default.
    """

    def __init__(
        self,
        game: str,
        ale: ale_py.ALEInterface | None = None,
        mode: int | None = None,
        difficulty: int | None = None,
    ) -> None:
        """Load `game`, into the console `ale` if one is given."""
        self.game = resolve_game(game)
        rom = roms.get_rom_path(self.game)
        # ALE ends the whole process when asked to load a ROM that it has no rules for.
        if rom is None or not ale_py.ALEInterface.isSupportedROM(rom):
            raise UserError(f"ALE has the ROM of {self.game} but cannot run it. Pick another game.")
        self.ale, self._rom = ale or ale_py.ALEInterface(), rom
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("random_seed", 0)
        self.ale.loadROM(rom)
        self.ale.reset_game()
        self.action_set = self.ale.getMinimalActionSet()
        self.action_names = [action.name for action in self.action_set]
        self.commands = list(dict.fromkeys([*self.action_set, *self.ale.getLegalActionSet()]))
        # Just past the minimal set in Backgammon and Video Checkers, whose action 0 is FIRE.
        self.noop = self.commands.index(ale_py.Action.NOOP)
        self.demo_action_count = max(len(self.action_set), self.noop + 1)
        self.counter_size, self._clock = counter_size(self.game), CLOCKS.get(self.game)
        self.lowest_reward = -self.counter_size // 2
        self.power_on_state = self._default_state = self.save()
        self._default_variant = self._variant = _variant_of(self.ale.cloneState())
        self._has_restored = False
        self.frames_held = 0  # in all calls of `hold`
        self.select(mode, difficulty)

    def __reduce__(self) -> tuple[Any, ...]:
        return Emulator, (self.game, None, self.mode, self.difficulty), self.save()

    def __setstate__(self, state: bytes) -> None:
        if state != self.power_on_state:
            self.restore(state)

    @property
    def mode(self) -> int | None:
        return None if self._variant[0] == self._default_variant[0] else self._variant[0]

    @property
    def difficulty(self) -> int | None:
        return None if self._variant[1] == self._default_variant[1] else self._variant[1]

    def select(self, mode: int | None, difficulty: int | None) -> None:
        """Switch the console on again with that mode and difficulty, unless it has them."""
        ale, (default_mode, default_difficulty) = self.ale, self._default_variant
        mode = default_mode if mode is None else mode
        difficulty = default_difficulty if difficulty is None else difficulty
        if (mode, difficulty) == self._variant:
            return
        for name, value, known in (
            ("mode", mode, {default_mode, *ale.getAvailableModes()}),
            ("difficulty", difficulty, {default_difficulty, *ale.getAvailableDifficulties()}),
        ):
            if value not in known:
                raise UserError(f"{self.game} has no {name} {value}. Use one of {sorted(known)}.")
        ale.loadROM(self._rom)  # as the stock environment does: a reset leaves some things
        if mode != default_mode:
            ale.setMode(mode)
        if difficulty != default_difficulty:
            ale.setDifficulty(difficulty)
        ale.reset_game()
        self._variant, self.power_on_state = (int(mode), int(difficulty)), self.save()

    def act(self, action: int) -> int:
        """Play one frame and return its reward."""
        reward = self.ale.act(self.commands[action])
        return reward if reward >= self.lowest_reward else reward + self.counter_size

    def hold(self, action: int, frames: int) -> list[int]:
        """Play several frames, and return the reward of each."""
        act, command = self.ale.act, self.commands[action]
        self.frames_held += frames
        lowest, size = self.lowest_reward, self.counter_size
        return [r if (r := act(command)) >= lowest else r + size for _ in range(frames)]

    def action_named(self, name: str) -> int | None:
        return self.action_names.index(name) if name in self.action_names else None

    def screen(self) -> np.ndarray:
        return self.ale.getScreenRGB()

    def grey_screen(self) -> np.ndarray:
        return self.ale.getScreenGrayscale()

    def game_over(self) -> bool:
        out_of_time = self._clock is not None and not any(self.ale.getRAM()[self._clock].data)
        return out_of_time or self.ale.game_over()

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
        """Takes the state's mode too. The screen stays stale until the next frame."""
        parsed = ale_py.ALEState(state)
        self.select(*_variant_of(parsed))
        if state == self.power_on_state and is_mid_frame(state):
            self.ale.reset_game()  # which ends in mid-frame again, as in Qbert and Tetris
        else:
            self._finish_frame()
        self.ale.restoreState(parsed)
        if not self._has_restored and len(again := self.save()) == len(state) and again != state:
            raise UserError(
                f"ale-py {ALE_VERSION} saves the state of {self.game} wrongly, so a restored game "
                "pays wrong rewards. Pick another game, or another release of ale-py."
            )
        self._has_restored = True

    def _finish_frame(self) -> None:
        """Else ALE would finish it in the restored game, and draw outside its screen's memory."""
        for _ in range(_LONGEST_FRAME):
            if not is_mid_frame(self.save()):
                return
            if self.ale.game_over():
                self.ale.reset_game()
            self.act(self.noop)

    def shrink(self, state: bytes) -> bytes:
        """A state in a few hundred bytes: most of it never changes."""
        return bytes(lz4.block.compress(state, dict=self._default_state))

    def expand(self, packed: bytes) -> bytes:
        return bytes(lz4.block.decompress(packed, dict=self._default_state))

    def pack(self) -> bytes:
        return self.shrink(self.save())

    def unpack(self, packed: bytes) -> None:
        self.restore(self.expand(packed))


def _variant_of(state: ale_py.ALEState) -> tuple[int, int]:
    return state.getCurrentMode(), state.getDifficulty()


def variant_text(mode: int | None, difficulty: int | None) -> str:
    return f"mode={mode} and difficulty={difficulty}"
