"""Pictures of the game: screens of the demo, and a clip of the agent beside it."""

import io
import tempfile
from collections.abc import Collection
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from montezuma_backward.config import EvaluateConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.players import Player, player_for
from montezuma_backward.envs.tasks.pictures import picture
from montezuma_backward.evaluation.agent import Agent
from montezuma_backward.evaluation.episodes import play_episode
from montezuma_backward.runtime.video import VideoWriter, captioned, video_writer, zoomed

CLIP_FRAMES = 3600
_GAP = 16


def screens(demo: Demo, frames: Collection[int], env: str | None = None) -> dict[int, bytes]:
    """As PNG, where the game can be drawn. Frames past the demo's end show its end."""
    pictures = {}
    with closing(player_for(demo, env)) as player:
        for frame in islice(player.frames, max(frames, default=0)):
            for wanted in (wanted for wanted in frames if min(wanted, demo.frames) == frame):
                if (screen := player.picture()) is None:
                    return {}
                Image.fromarray(zoomed(screen)).save(data := io.BytesIO(), "png")
                pictures[wanted] = data.getvalue()
    return pictures


class _BesideDemo(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(
        self, env: gym.Env[Any, Any], demo: Demo, player: Player, video: VideoWriter, stride: int
    ) -> None:
        super().__init__(env)
        self._demo, self._player, self._video, self._stride = demo, player, video, stride
        self._frame, self._score = 0, 0.0

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        demo_score = self._demo.scores[next(self._player.frames, self._demo.frames)]
        self._score += float(result[1])
        if self._frame % self._stride == 0:
            ours, theirs = picture(self.env), self._player.picture()
            if ours is not None and theirs is not None:
                agent = captioned(ours, f"agent    {self._score:,.6g}")
                demo = captioned(theirs, f"demo    {demo_score:,.6g}")
                self._video.add(np.hstack([agent, np.zeros_like(agent[:, :_GAP]), demo]))
        self._frame += 1
        return result


def record_beside(agent: Agent, demo: Demo, path: Path, frames: int, speed: int = 1) -> None:
    """The first `frames` of the agent's first episode, and of the demo."""
    protocol = agent.simulator.default_protocol
    config = EvaluateConfig(checkpoint="", max_episode_frames=frames, protocol=protocol)
    with closing(player_for(demo, agent.config.env)) as player:
        stride, fps = player.video_rate(speed)
        with video_writer(path, fps) as video:
            play_episode(
                agent, config, 0, None, lambda env: _BesideDemo(env, demo, player, video, stride)
            )


def clip(agent: Agent, demo: Demo) -> bytes | None:
    """As MP4, where the game can be drawn."""
    if not screens(demo, [1], agent.config.env):
        return None
    with tempfile.TemporaryDirectory() as folder:
        frames = min(demo.frames * 5 // 4, CLIP_FRAMES)
        record_beside(agent, demo, path := Path(folder, "clip.mp4"), frames)
        return path.read_bytes()
