"""Replay a demo for its pictures."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice

import numpy as np

from montezuma_backward.demos import stepping
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari.emulator import FRAMES_PER_SECOND
from montezuma_backward.envs.tasks import pictures
from montezuma_backward.runtime.video import VIDEO_FPS


class Player(ABC):
    frames: Iterator[int]  # from 1; taking one plays it
    fps: int

    @abstractmethod
    def picture(self) -> np.ndarray | None: ...

    def lives(self) -> int:
        return 0

    def close(self) -> None:
        return

    def video_rate(self, speed: int) -> tuple[int, int]:
        """Frames of play to each picture, and pictures a second."""
        stride = max(speed * self.fps // VIDEO_FPS, 1)
        return stride, round(speed * self.fps / stride)


class _AtariPlayer(Player):
    def __init__(self, demo: Demo) -> None:
        self._emulator, self.fps = demo.emulator_at(0), FRAMES_PER_SECOND
        self._screens = (self._emulator.screen(),) * 2
        self.frames = self._played(demo)

    def _played(self, demo: Demo) -> Iterator[int]:
        for frame in demo.replay(self._emulator):
            self._screens = self._screens[-1], self._emulator.screen()
            yield frame

    def picture(self) -> np.ndarray:
        return np.maximum(*self._screens)  # some games draw a thing only on every other frame

    def lives(self) -> int:
        return self._emulator.lives()


class _EnvPlayer(Player):
    def __init__(self, demo: Demo, env: str | None) -> None:
        self._env = stepping.env_of(demo, env, renders=True)
        self.frames = islice(stepping.replay(demo, self._env), 1, None)
        self.fps = pictures.frames_per_second(self._env)

    def picture(self) -> np.ndarray | None:
        return pictures.picture(self._env)

    def close(self) -> None:
        self._env.close()


def player_for(demo: Demo, env: str | None = None) -> Player:
    return _AtariPlayer(demo) if demo.is_atari else _EnvPlayer(demo, env)
