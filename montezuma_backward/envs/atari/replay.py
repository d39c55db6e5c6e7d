"""A demo's state and image at every step, in files that all processes on a machine share."""

import hashlib
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.config import ObservationConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.replay import ReplayError
from montezuma_backward.envs.atari import cache
from montezuma_backward.envs.atari.emulator import (
    ALE_VERSION,
    Emulator,
    is_mid_frame,
    rom_checksums,
)
from montezuma_backward.envs.atari.player import find_player
from montezuma_backward.envs.atari.restoring import inexact
from montezuma_backward.envs.atari.steps import AtariSteps, Screens
from montezuma_backward.runtime.files import atomic_write, cache_folder, waiting_lock

_LAYOUT_VERSION = 3
_CHECKED_STARTS, _CHECKED_STEPS = 32, 8


def _checksum(folder: Path) -> int:
    """ALE can crash on a damaged state."""
    checksum = 0
    for name in ("images", "states", "lives.npy", "state_offsets.npy"):
        with (folder / name).open("rb") as file:
            while block := file.read(2**20):
                checksum = zlib.crc32(block, checksum)
    return checksum


class AtariReplay:
    """Built by one replay from the game's start, which also verifies the demo.

    A start on a step's boundary emulates nothing; any other replays one frame stack.
    """

    def __init__(self, demo: Demo, config: ObservationConfig, check: bool = True) -> None:
        self.demo = demo
        self.config = config
        self.frames_per_step = config.frame_skip
        pixels = (config.frame_skip, *config.shape[1:])
        key = (_LAYOUT_VERSION, demo.digest, rom_checksums()[demo.game], ALE_VERSION, pixels)
        name = f"{demo.game}-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
        self.folder = folder = cache_folder() / name
        cache.hold(folder, self)
        with waiting_lock(folder.with_suffix(".lock")):
            try:
                if check and _checksum(folder) != int((folder / "checksum").read_text()):
                    raise ValueError
                self._open(folder)
            except (OSError, ValueError, EOFError):
                self._build(folder)
        if check:
            cache.prune()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process maps the same files, and copies nothing."""
        return AtariReplay, (self.demo, self.config, False)

    def _open(self, folder: Path) -> None:
        self.lives = np.load(folder / "lives.npy")
        self._state_offsets = np.load(folder / "state_offsets.npy")
        images_shape = (len(self._state_offsets) - 1, *self.config.shape[1:])
        self.images = np.asarray(np.memmap(folder / "images", np.uint8, "r", shape=images_shape))
        self._states = np.asarray(
            np.memmap(folder / "states", np.uint8, "r", shape=int(self._state_offsets[-1]))
        )

    def _build(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        emulator = self.demo.emulator_at(0)
        screens = Screens(emulator, self.config)
        steps = range(0, self.demo.frames + 1, self.frames_per_step)
        lives, offsets = [emulator.lives()], [0]
        with atomic_write(folder / "images") as images, atomic_write(folder / "states") as states:
            images.write(screens.power_on_image.data)
            offsets.append(states.write(emulator.save()))
            for _, image in self._watch(emulator, screens, 0, self.demo.frames, set(steps)):
                lives.append(emulator.lives())
                if image is not None:
                    images.write(image.data)
                    offsets.append(offsets[-1] + states.write(emulator.save()))
        for name, values in (("lives", lives), ("state_offsets", offsets)):
            with atomic_write(folder / f"{name}.npy") as file:
                np.save(file, values)
        self._open(folder)
        self._check_restores(emulator)
        with atomic_write(folder / "checksum") as file:
            file.write(b"%d" % _checksum(folder))

    def _check_restores(self, emulator: Emulator) -> None:
        """From starts all along the demo, its actions must lead where they did in straight play."""
        last, skip = len(self.images) - 1, self.frames_per_step
        starts = range(0, last, max(-(-last // _CHECKED_STARTS), 2 * _CHECKED_STEPS))
        for first in map(self._restorable_step, starts):
            end = min(first + _CHECKED_STEPS, last)
            emulator.restore(self.state(end))
            expected = emulator.ram().tobytes(), emulator.lives()
            emulator.restore(self.state(first))
            with suppress(ReplayError):
                for _ in self.demo.replay(emulator, first * skip, end * skip):
                    pass
                if (emulator.ram().tobytes(), emulator.lives()) == expected:
                    continue
            raise inexact(self.demo.game, f"after frame {first * skip:,} of the demo")

    def _restorable_step(self, step: int) -> int:
        """`step`, or the last one before it whose state can be restored exactly."""
        while step and is_mid_frame(self.state(step)):
            step -= 1
        return step

    def _watch(
        self, emulator: Emulator, screens: Screens, first: int, last: int, wanted: set[int]
    ) -> Iterator[tuple[int, np.ndarray | None]]:
        """Replay, yielding every frame, with its image where that is wanted."""
        if 1 in wanted:
            screens.keep(power_on=True)
        for frame in self.demo.replay(emulator, first, last):
            yield frame, screens.image() if frame in wanted else None
            if frame + 1 in wanted:
                screens.keep()

    @cached_property
    def _spare(self) -> tuple[Emulator, Screens]:
        emulator = self.demo.emulator_at(0)
        return emulator, Screens(emulator, self.config)

    def state(self, step: int) -> bytes:
        return self._states[self._state_offsets[step] : self._state_offsets[step + 1]].tobytes()

    def observations(self, frames: np.ndarray) -> np.ndarray:
        skip = self.frames_per_step
        shown = np.maximum(np.add.outer(frames, np.arange(1 - self.config.stack, 1) * skip), 0)
        stacks = self.images[shown // skip]
        if between_steps := set(shown[shown % skip != 0].tolist()):
            emulator, screens = self._spare
            # Two frames back: both pooled screens must be drawn after the restore.
            step = self._restorable_step(max(min(between_steps) - 2, 0) // skip)
            emulator.restore(self.state(step))
            watched = self._watch(emulator, screens, step * skip, max(between_steps), between_steps)
            for frame, image in watched:
                if image is not None:
                    stacks[shown == frame] = image
        return stacks

    def player_positions(self) -> tuple[np.ndarray, np.ndarray]:
        return find_player(self, sample=True).positions(self.config.shape[1:], small_too=True)

    def place(self, env: AtariSteps, frame: int) -> tuple[np.ndarray, dict[str, Any]]:
        if frame == 0:
            return env.reset()
        step = self._restorable_step(frame // self.frames_per_step)
        past_step = frame - step * self.frames_per_step
        held_action = int(self.demo.actions[frame - 1])
        observation, info = env.restore(
            self.state(step), self.observations(np.array([frame]))[0], held_action
        )
        if past_step:
            for _ in self.demo.replay(env.emulator, frame - past_step, frame):
                pass
            info = {"lives": env.emulator.lives(), "frames": past_step}
        return observation, info
