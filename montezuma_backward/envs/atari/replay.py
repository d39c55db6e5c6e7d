"""A demo's state and image at every step, in files that all processes on a machine share."""

import hashlib
import shutil
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from montezuma_backward.config import ObservationConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari.emulator import ALE_VERSION, Emulator, rom_checksums
from montezuma_backward.envs.atari.player import find_player
from montezuma_backward.envs.atari.steps import AtariSteps, Screens
from montezuma_backward.runtime.files import atomic_write, cache_folder

_LAYOUT_VERSION = 2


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
        with FileLock(folder.with_suffix(".lock")):
            try:
                if check and _checksum(folder) != int((folder / "checksum").read_text()):
                    raise ValueError
                self._open(folder)
            except (OSError, ValueError, EOFError):
                self._build(folder)
                self._open(folder)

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
        emulator = Emulator(self.demo.game)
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
        with atomic_write(folder / "checksum") as file:
            file.write(b"%d" % _checksum(folder))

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
        emulator = Emulator(self.demo.game)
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
            step = max(min(between_steps) - 2, 0) // skip
            emulator.restore(self.state(step))
            watched = self._watch(emulator, screens, step * skip, max(between_steps), between_steps)
            for frame, image in watched:
                if image is not None:
                    stacks[shown == frame] = image
        return stacks

    def player_positions(self) -> tuple[np.ndarray, np.ndarray]:
        return find_player(self).positions(self.config.shape[1:])

    def place(self, env: AtariSteps, frame: int) -> tuple[np.ndarray, dict[str, Any]]:
        if frame == 0:
            return env.reset()
        step, past_step = divmod(frame, self.frames_per_step)
        held_action = int(self.demo.actions[frame - 1])
        observation, info = env.restore(
            self.state(step), self.observations(np.array([frame]))[0], held_action
        )
        if past_step:
            for _ in self.demo.replay(env.emulator, frame - past_step, frame):
                pass
            info = {"lives": env.emulator.lives(), "frames": past_step}
        return observation, info
