"""A demonstration: one action and one reward per frame, from the game's start."""

import hashlib
import os
import pickle
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.demos import hazards, legacy, schema, stepping
from montezuma_backward.demos.replay import Patches, replay
from montezuma_backward.envs.atari import levels
from montezuma_backward.envs.atari.corrections import counter_size, unwrapped
from montezuma_backward.envs.atari.emulator import (
    ALE_VERSION,
    Emulator,
    find_game,
    resolve_game,
    rom_checksums,
)
from montezuma_backward.envs.atari.stock import StockOptions, is_stock_env, options_of
from montezuma_backward.envs.tasks import making
from montezuma_backward.errors import UserError, warn
from montezuma_backward.runtime.files import atomic_write, or_bundled, user_path

CHECKPOINT_FRAMES = 1000


@dataclass(frozen=True, eq=False)
class Demo:
    """Actions are the truth; `lives` and `checkpoints` can always be rebuilt from them.

    Entry t of `actions`, `rewards` and `lives` is the move from frame t to frame t + 1.
    `checkpoints` maps frames to states, and holds only those saved by this ale-py release.
    An Atari game's `mode` and `difficulty` are None where they are its default. Any other
    environment is reset with `seed` and `options`. Continuous actions are rows of floats.
    """

    game: str
    actions: np.ndarray
    rewards: np.ndarray
    lives: np.ndarray | None = None
    checkpoints: dict[int, bytes] = field(default_factory=dict, repr=False)
    patches: Patches = field(default_factory=dict, repr=False)
    origin: str = ""
    _: KW_ONLY
    mode: int | None = None
    difficulty: int | None = None
    seed: int = 0
    options: dict[str, Any] = field(default_factory=dict, repr=False)
    # The entries of `rewards` that came with a wrap of the score in them. The digest and the file
    # keep those as they came, so that a run of this demo still resumes.
    wrapped: tuple[int, ...] = field(default=(), repr=False)
    cut_frames: int = field(default=0, repr=False)  # that came after the game's end

    def __post_init__(self) -> None:
        game, rewards = find_game(self.game), np.asarray(self.rewards, np.float64)
        object.__setattr__(self, "game", game or self.game)
        continuous = np.ndim(self.actions) == 2 and not game
        object.__setattr__(self, "actions", np.asarray(self.actions, float if continuous else int))
        if (
            self.actions.shape[: self.actions.ndim - continuous] != rewards.shape
            or rewards.ndim != 1
        ):
            raise UserError("A demo needs a flat list of actions, and one reward for each.")
        true_rewards = unwrapped(rewards, counter_size(game)) if game else rewards
        wraps = np.flatnonzero(true_rewards > rewards).tolist()
        kept = {entry for entry in (*self.wrapped, *wraps) if entry < len(rewards)}
        object.__setattr__(self, "rewards", true_rewards if wraps else rewards)
        object.__setattr__(self, "wrapped", tuple(sorted(kept)))

    @classmethod
    def from_actions(
        cls,
        game: str,
        actions: Sequence[int],
        origin: str = "",
        *,
        mode: int | None = None,
        difficulty: int | None = None,
    ) -> "Demo":
        """Play `actions`, one per frame from the game's start to its end at most."""
        empty = replace(cls.empty(game), mode=mode, difficulty=difficulty)
        return empty.continued(actions, origin)._warning_of_cut(len(actions))

    @classmethod
    def from_env(
        cls,
        env: gym.Env[Any, Any],
        actions: Sequence[Any] | np.ndarray,
        origin: str = "",
        *,
        seed: int = 0,
        options: dict[str, Any] | None = None,
    ) -> "Demo":
        """Play `actions`, one per step from a reset with `seed` and `options`, at most to the end.

        The options may hold numbers, text and arrays, in dicts.
        """
        if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**63):
            raise UserError(f"A demo's seed is a whole number from 0 to 2**63 - 1, not {seed!r}.")
        given, options = np.array(actions), making.with_lists(options or {})
        if making.is_continuous(env.action_space):
            given = given[:, None] if given.ndim == 1 else given
            actions = making.playable(given, env.action_space)
        making.reset(env, int(seed), options)
        rewards = []
        for action in actions:
            _, reward, terminated, truncated, _ = env.step(action)
            rewards.append(float(reward))
            if terminated or truncated:
                break
        name = stepping.name_of(env)
        played = given[: len(rewards)]
        demo = cls(name, played, np.array(rewards), origin=origin, seed=int(seed), options=options)
        demo = demo._warning_of_cut(len(actions))
        return demo._by_frame(options_of(env)) if is_stock_env(env) else demo

    def _by_frame(self, options: StockOptions) -> "Demo":
        """From the steps of a stock environment."""
        skip = options.frameskip
        if isinstance(skip, int) and not options.full_action_space:
            empty = replace(
                self.empty(options.game), mode=options.mode, difficulty=options.difficulty
            )
            demo = empty.continued(self.actions.repeat(skip).tolist(), self.origin)
            by_step = np.bincount(np.arange(demo.frames) // skip, demo.rewards, self.frames)
            if np.array_equal(by_step, unwrapped(self.rewards, counter_size(demo.game))):
                return demo
        raise UserError(
            "The play does not replay. Make the environment with repeat_action_probability=0, one "
            "frameskip, the minimal action set and no wrapper, or use `demo import`."
        )

    def _warning_of_cut(self, given_frames: int) -> "Demo":
        demo = replace(self, cut_frames=given_frames - self.frames)
        for warning in hazards.of_cut(demo.frames, demo.cut_frames):
            warn(warning)
        return demo

    @classmethod
    def empty(cls, game: str) -> "Demo":
        """The game at its start."""
        return cls(resolve_game(game), np.zeros(0), np.zeros(0), np.zeros(0, int))

    def continued(self, actions: Sequence[int], origin: str) -> "Demo":
        """This demo, then `actions`, verified from the game's start and cut at its end."""
        emulator = self.emulator_at(0)
        if not all(0 <= action < emulator.demo_action_count for action in actions):
            raise UserError(f"{emulator.game} takes actions 0 to {emulator.demo_action_count - 1}.")
        rewards, lives, checkpoints = self.rewards.tolist(), [], {}

        def play() -> Iterator[int]:
            yield from self.replay(emulator)
            for action in actions:
                rewards.append(emulator.act(action))
                yield len(rewards)

        for frame in play():
            lives.append(emulator.lives())
            # A reward that is recorded after the game's end must still fail the replay.
            is_over = emulator.game_over() and not self.rewards[frame:].any()
            if is_over or frame % CHECKPOINT_FRAMES == 0 or frame == self.frames + len(actions):
                checkpoints[frame] = emulator.save()
            if is_over:
                break
        return replace(
            self,
            actions=np.array([*self.actions.tolist(), *actions][: len(lives)]),
            rewards=np.array(rewards[: len(lives)]),
            lives=np.array(lives),
            checkpoints=checkpoints,
            patches={at: ram for at, ram in self.patches.items() if at <= len(lives)},
            origin=origin,
            mode=emulator.mode,
            difficulty=emulator.difficulty,
            cut_frames=max(self.frames - len(lives), 0),
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], game: str | None = None) -> "Demo":
        """Read a demo file of this project or of 2018, or a bundled demo by its name.

        Nothing in the file is executed. A 2018 file is replayed to find its repair, and a
        recording is imported if that needs no options. Others are not replayed until `verify`.
        """
        first, *others = cls.load_all(path, game)
        if others:
            raise UserError(
                f"{path} has {1 + len(others):,} episodes. `demo import` makes a demo of each."
            )
        return first

    @classmethod
    def load_all(cls, path: str | os.PathLike[str], game: str | None = None) -> "list[Demo]":
        """As `load`, for a file that may hold several episodes."""
        from montezuma_backward.demos import importing  # it makes demos

        path = or_bundled(path, "demos")
        with suppress(schema.NoRewardsError):
            if not importing.is_recording(path):
                return [cls._load_pickle(path, game)]
        return importing.import_demos(path, game)

    @classmethod
    def _load_pickle(cls, path: Path, game: str | None) -> "Demo":
        from montezuma_backward.demos.importing import env_named

        wanted = resolve_game(game) if game and not env_named(game) else None
        try:
            file = schema.parse(schema.read_bytes(path))
            game = _choose_game(file, wanted, path)
            return (
                cls._from_2018(file, game) if file.format_version is None else cls._from(file, game)
            )
        except UserError as error:
            error.args = (f"Cannot use {path}. {error}",)
            raise

    @classmethod
    def _from(cls, file: schema.DemoFile, game: str) -> "Demo":
        same_emulator = (file.rom_md5, file.ale_version) == (rom_checksums().get(game), ALE_VERSION)
        stored = zip(
            file.checkpoint_action_nr, file.checkpoints, file.checkpoint_crc32, strict=False
        )
        checkpoints = {
            frame: state
            for frame, state, crc in stored
            if same_emulator and zlib.crc32(state) == crc
        }
        lives = np.array(file.lives) if len(file.lives) == len(file.actions) else None
        actions, rewards = np.array(file.actions), np.array(file.rewards)
        start = file.model_dump(include={"mode", "difficulty", "seed", "options"})
        return cls(game, actions, rewards, lives, checkpoints, file.patches, file.origin, **start)

    @classmethod
    def _from_2018(cls, file: schema.DemoFile, game: str) -> "Demo":
        dropped, patches = legacy.find_repair(file, game)
        origin = "imported from the 2018 format"
        origin += f", without its first {dropped} frames" if dropped else ""
        actions, rewards = np.array(file.actions[dropped:]), np.array(file.rewards[dropped:])
        return cls(game, actions, rewards, patches=patches, origin=origin)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the demo atomically, as a pickle of built-in types."""
        content = self.as_file().model_dump()
        with atomic_write(user_path(path)) as out:
            pickle.dump(content, out, protocol=4)

    def as_file(self) -> schema.DemoFile:
        continuous = self.actions.ndim == 2
        return (schema.ContinuousDemoFile if continuous else schema.DemoFile)(
            actions=self.actions.tolist(),
            rewards=self._stored_rewards.tolist(),
            lives=[] if self.lives is None else self.lives.tolist(),
            checkpoints=list(self.checkpoints.values()),
            checkpoint_action_nr=list(self.checkpoints),
            format_version=schema.FORMAT_VERSION,
            game=self.game,
            rom_md5=rom_checksums().get(self.game, ""),
            ale_version=ALE_VERSION,
            checkpoint_crc32=[zlib.crc32(state) for state in self.checkpoints.values()],
            patches=dict(self.patches),
            origin=self.origin,
            mode=self.mode,
            difficulty=self.difficulty,
            seed=self.seed,
            options=self.options,
            continuous=continuous,
        )

    @property
    def is_atari(self) -> bool:
        return find_game(self.game) is not None

    @property
    def frames(self) -> int:
        return len(self.actions)

    @cached_property
    def scores(self) -> np.ndarray:
        """The score at each frame from 0 to `frames`: entry t leaves out action t's reward."""
        return np.concatenate([[0.0], np.cumsum(self.rewards)])

    @property
    def score(self) -> float:
        return float(self.scores[-1])

    @property
    def _stored_rewards(self) -> np.ndarray:
        rewards = self.rewards.copy()
        rewards[list(self.wrapped)] -= counter_size(self.game)
        return rewards

    @cached_property
    def digest(self) -> str:
        """Identifies the play itself, whatever file or emulator release it came from."""
        patches = sorted((frame, sorted(ram.items())) for frame, ram in self.patches.items())
        content = repr((self.game, patches)).encode()
        if (start := (self.mode, self.difficulty, self.seed)) != (None, None, 0):
            content += repr(start).encode()
        content += repr(self.options).encode() if self.options else b""
        content += self.actions.astype("<i8" if self.actions.ndim == 1 else "<f8").tobytes()
        content += self._stored_rewards.astype("<f8").tobytes()
        return hashlib.sha256(content).hexdigest()

    @property
    def warnings(self) -> list[str]:
        """What was cut off, and what will hurt training."""
        return [
            *hazards.of_cut(self.frames, self.cut_frames),
            *hazards.of_patches(self.patches),
            *hazards.of_rewards(self.rewards),
            *hazards.of_lives(self.lives),
        ]

    def replay(
        self, emulator: Emulator, first_frame: int = 0, last_frame: int | None = None
    ) -> Iterator[int]:
        """Play on from `first_frame`, yielding each frame reached. Raises at a wrong reward."""
        if not first_frame:
            emulator.select(self.mode, self.difficulty)
        return replay(emulator, self.actions, self.rewards, self.patches, first_frame, last_frame)

    def verify(self, env: str | None = None) -> "Demo":
        """Replay it all, and return the demo with that replay's lives and checkpoints.

        Name as `env` any environment of your own, as module:id.
        """
        if self.is_atari:
            return self.continued([], self.origin)
        with stepping.env_of(self, env) as made:
            for _ in stepping.replay(self, made):
                pass
        return self

    def emulator_at(self, frame: int) -> Emulator:
        """A new emulator at `frame`, by replay: ALE can crash on a state from a file."""
        if not 0 <= frame <= self.frames:
            raise UserError(f"The demo has frames 0 to {self.frames:,}, so not {frame:,}.")
        emulator = Emulator(self.game, mode=self.mode, difficulty=self.difficulty)
        for _ in self.replay(emulator, 0, frame):
            pass
        return emulator

    def until_frame(self, frame: int) -> "Demo":
        return replace(
            self,
            actions=self.actions[:frame],
            rewards=self.rewards[:frame],
            lives=None if self.lives is None else self.lives[:frame],
            checkpoints={at: state for at, state in self.checkpoints.items() if at <= frame},
            patches={at: ram for at, ram in self.patches.items() if at <= frame},
            cut_frames=0,
        )

    def before_endless_rewards(self) -> "Demo":
        """Up to its last gain before any that comes from a bug that pays for ever."""
        if self.game == levels.GAME:
            emulator = self.emulator_at(0)
            watch, last_gain = levels.LevelWatch(emulator.ram), 0
            for frame in self.replay(emulator):
                if watch.is_endless(reward := self.rewards[frame - 1]):
                    return self.until_frame(last_gain)
                last_gain = frame if reward > 0 else last_gain
        return self

    def until_score(self, score: float) -> "Demo":
        """The demo up to the frame at which it first has `score`."""
        reached = np.flatnonzero(self.scores >= score)
        if not reached.size:
            raise UserError(
                f"The demo never has {score:,.10g} points. "
                f"Ask for {self.scores.max():,.10g} or less."
            )
        return self.until_frame(int(reached[0]))


def game_of(path: str | os.PathLike[str]) -> str:
    """The game that a demo file is for, found without replaying it."""
    from montezuma_backward.demos import importing

    path = or_bundled(path, "demos")
    with suppress(schema.NoRewardsError):
        if not importing.is_recording(path):
            return _choose_game(schema.parse(schema.read_bytes(path)), None, path)
    return importing.stated_game(path)


def start_of(path: Path) -> tuple[int | None, int | None, int]:
    """The mode, difficulty and seed that a demo file states, found without replaying it."""
    from montezuma_backward.demos import importing

    with suppress(schema.NoRewardsError):
        if not importing.is_recording(path):
            file = schema.parse(schema.read_bytes(path))
            return file.mode, file.difficulty, file.seed
    return *importing.stated_variant(path), 0


def _choose_game(file: schema.DemoFile, wanted: str | None, path: Path) -> str:
    """The game that the file names, else the one asked for, else the one in its file name."""
    if file.game and file.format_version and not file.rom_md5 and not find_game(file.game):
        if wanted:
            raise UserError(f"It is a demo of {file.game!r}, not {wanted}. Give that as env=.")
        return file.game
    games_by_md5 = {md5: game for game, md5 in rom_checksums().items()}
    stated = resolve_game(file.game) if file.game else games_by_md5.get(legacy.recorded_rom(file))
    if stated and wanted and stated != wanted:
        raise UserError(f"It is a demo of {stated}, not {wanted}. Change the game or the demo.")
    game = stated or wanted or find_game(path.stem)
    if game is None:
        raise UserError("It does not say which game it is for. Name it with --game, or game=.")
    return game
