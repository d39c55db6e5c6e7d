"""Pictures of the game: screens of the demo, and a clip of the agent beside it."""

import io
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from montezuma_backward.config import EvaluateConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari.emulator import FRAMES_PER_SECOND, Emulator
from montezuma_backward.evaluation.agent import Agent
from montezuma_backward.evaluation.episodes import play_episode
from montezuma_backward.runtime.video import VIDEO_FPS, VideoWriter, captioned, video_writer, zoomed

CLIP_FRAMES = 3600
_GAP = 16


def screens(demo: Demo, frames: Collection[int]) -> dict[int, bytes]:
    """As PNG. Frames past the demo's end show its end."""
    emulator, pictures = Emulator(demo.game), {}
    for frame in demo.replay(emulator, 0, max(frames, default=0)):
        for wanted in (wanted for wanted in frames if min(wanted, demo.frames) == frame):
            picture = Image.fromarray(zoomed(emulator.screen()))
            picture.save(data := io.BytesIO(), "png")
            pictures[wanted] = data.getvalue()
    return pictures


class _BesideDemo(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], demo: Demo, video: VideoWriter, speed: int) -> None:
        super().__init__(env)
        self._demo, self._video, self._emulator = demo, video, Emulator(demo.game)
        self._replay = demo.replay(self._emulator)
        self._stride = speed * FRAMES_PER_SECOND // VIDEO_FPS
        self._frame, self._score = 0, 0.0

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        demo_score = self._demo.scores[next(self._replay, self._demo.frames)]
        self._score += float(result[1])
        if self._frame % self._stride == 0:
            agent = captioned(np.asarray(self.env.render()), f"agent    {self._score:,.10g}")
            demo = captioned(self._emulator.screen(), f"demo    {demo_score:,.10g}")
            self._video.add(np.hstack([agent, np.zeros_like(agent[:, :_GAP]), demo]))
        self._frame += 1
        return result


def record_beside(agent: Agent, demo: Demo, path: Path, frames: int, speed: int = 1) -> None:
    """The first `frames` of the agent's first sticky episode, and of the demo."""
    config = EvaluateConfig(checkpoint="", max_episode_frames=frames)
    with video_writer(path, VIDEO_FPS) as video:
        play_episode(agent, config, 0, observer=lambda env: _BesideDemo(env, demo, video, speed))


def clip(agent: Agent, demo: Demo) -> bytes:
    """As MP4."""
    with tempfile.TemporaryDirectory() as folder:
        frames = min(demo.frames * 5 // 4, CLIP_FRAMES)
        record_beside(agent, demo, path := Path(folder, "clip.mp4"), frames)
        return path.read_bytes()
