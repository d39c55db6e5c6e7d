"""Atari games, for training and evaluation."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import gymnasium as gym
import numpy as np

from montezuma_backward.config import PlayConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.importing import is_recording
from montezuma_backward.envs.atari import cache, levels
from montezuma_backward.envs.atari.emulator import (
    ALE_VERSION,
    FRAMES_PER_SECOND,
    Emulator,
    variant_text,
)
from montezuma_backward.envs.atari.matchers import RamCounter, RamMatcher, ScreenMatcher
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.atari.steps import AtariSteps
from montezuma_backward.envs.atari.stock import Corrected, NoopStart, is_stock_env, make_stock_env
from montezuma_backward.envs.atari.transcript import Transcript
from montezuma_backward.envs.replay import Replay, StateMatcher
from montezuma_backward.envs.simulator import Env, Simulator
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import cache_folder

_REJOIN_STEPS = 2  # one step to tell the two games apart, and one to forget the button


class AtariSimulator(Simulator):
    protocols = ("sticky", "noops", "epsilon", "deterministic", "sticky_noops")
    reuses_envs = True

    def versions(self) -> dict[str, str]:
        return {"ale_version": ALE_VERSION}

    def load_demos(self, path: Path) -> list[Demo]:
        """Importing a 2018 file replays all of it, so the result is kept for the next run."""
        game = self.config.game
        if not path.is_file() or is_recording(path):
            return Demo.load_all(path, game)
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        kept = cache_folder() / f"{game}-{ALE_VERSION}-{checksum[:24]}.demo"
        cache.hold(kept, self)
        with suppress(UserError):
            return [Demo.load(kept)]
        # Training takes its states from its own replay; these would only be sent to every worker.
        demo = replace(Demo.load(path, game), checkpoints={})
        demo.save(kept)
        return [demo]

    def replay(self, demo: Demo) -> AtariReplay:
        mode, difficulty = self.config.mode, self.config.difficulty
        if (demo.mode, demo.difficulty) != (mode, difficulty):
            check_same_variant(demo, self._emulator(), "the run")  # it may name the default
        return AtariReplay(demo, self.config.observation)

    def _emulator(self) -> Emulator:
        return Emulator(self.config.game, None, self.config.mode, self.config.difficulty)

    def training_env(self, play: PlayConfig) -> Env:
        return AtariSteps(self._emulator(), self.config.observation, play)

    def demo_actions(self, replay: Replay) -> np.ndarray:
        skip, demo = replay.frames_per_step, replay.demo
        # A step's last action: by the next step a jump begun late in this one is in the air.
        actions = demo.actions[np.minimum(np.arange(0, demo.frames, skip) + skip, demo.frames) - 1]
        emulator = demo.emulator_at(0)
        if self.config.imitation.release_fire:
            actions = _released(emulator, cast("AtariReplay", replay), actions)
        # In a game whose agent has no no-op, the demo's next real action stands in for one.
        real = np.flatnonzero(actions < len(emulator.action_set))
        following = np.searchsorted(real, np.arange(len(actions)))
        return np.asarray(np.append(actions[real], 0)[following])

    def state_matcher(self, replay: Replay) -> StateMatcher:
        tracking, replay = self.config.tracking, cast("AtariReplay", replay)
        return RamMatcher(replay, tracking.fields) if tracking.reads_ram else ScreenMatcher(replay)

    def pace_counter(self, replay: Replay, address: int) -> RamCounter:
        return RamCounter(cast("AtariReplay", replay), address)

    def stock_env(self, sticky: float, max_frames: int) -> Env:
        config = self.config
        return make_stock_env(config.game, sticky, max_frames, config.mode, config.difficulty)

    def wrap(self, env: Env, action_count: int, noop_max: int) -> Env:
        if not is_stock_env(env) or env.get_wrapper_attr("_frameskip") != 1:
            raise UserError("The agent skips frames itself. Make the ALE env with frameskip=1.")
        if env.action_space != gym.spaces.Discrete(action_count):
            raise UserError(
                f"The agent has the {action_count} actions of {self.config.game}, but the "
                f"environment has {env.action_space}. Use that game and its minimal action set."
            )
        if noop_max and env.get_wrapper_attr("get_action_meanings")()[0] != "NOOP":
            env, noop_max = NoopStart(env, noop_max), 0
        view = self.config.observation
        env = gym.wrappers.AtariPreprocessing(
            env,
            noop_max=noop_max,
            frame_skip=view.frame_skip,
            screen_size=(view.width, view.height),
            grayscale_obs=view.grey,
            scale_obs=view.scale_to_float,
        )
        return gym.wrappers.FrameStackObservation(Corrected(env), view.stack)

    def policy_input(self, observation: np.ndarray) -> np.ndarray:
        scaled = observation.dtype.kind == "f"
        return (np.rint(255 * observation) if scaled else observation).astype(np.uint8, copy=False)

    def opening_action(self, env: Env) -> int | None:
        if not self.config.play.fire_on_reset:
            return None
        return int(env.get_wrapper_attr("get_action_meanings")().index("FIRE"))

    def level_counter(self, env: Env) -> levels.LevelWatch | None:
        if self.config.game != levels.GAME:
            return None
        return levels.LevelWatch(env.get_wrapper_attr("ale").getRAM)

    def frames_per_second(self, env: Env) -> tuple[int, int]:
        return FRAMES_PER_SECOND, round(FRAMES_PER_SECOND / self.config.observation.frame_skip)

    def transcribed(self, env: Env, actions: list[int]) -> Env:
        return Transcript(env, self._emulator(), actions)


def check_same_variant(demo: Demo, emulator: Emulator, owner: str) -> None:
    if (demo.mode, demo.difficulty) != (emulator.mode, emulator.difficulty):
        raise UserError(
            f"The demo has {variant_text(demo.mode, demo.difficulty)}, but {owner} has "
            f"{variant_text(emulator.mode, emulator.difficulty)}, where None is the game's "
            "default. Give both the same."
        )


def _released(emulator: Emulator, replay: AtariReplay, actions: np.ndarray) -> np.ndarray:
    """`actions`, one a step, without FIRE wherever the RAM soon agrees again.

    Where only a new press counts, a demo can walk with the button held and jump by letting go for
    one step. The screen does not show the button, so a policy that copies this jumps at random.
    """
    actions = actions.copy()
    names = (name.removesuffix("FIRE") or "NOOP" for name in emulator.action_names)
    without_fire = dict(enumerate(map(emulator.action_named, names)))

    def outcome(step: int, first: int) -> tuple[int, bytes]:
        emulator.restore(replay.state(step))
        played = [first, *actions[step + 1 : step + _REJOIN_STEPS]]
        reward = sum(map(emulator.act, np.repeat(played, replay.frames_per_step)))
        return reward, emulator.ram().tobytes()

    # From the end: letting go early in a long press would make the rest of it a new press.
    for step in reversed(range(len(actions))):
        held, free = actions[step], without_fire.get(actions[step])
        if free is not None and free != held and outcome(step, free) == outcome(step, held):
            actions[step] = free
    return actions
