"""Record videos of episodes."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.envs.tasks.pictures import frames_per_second, picture
from montezuma_backward.runtime.video import VideoWriter, video_writer, zoomed

_MAX_FPS = 20


class EpisodeVideo(gym.Wrapper[Any, Any, Any, Any]):
    """Records every `every`th episode to `path`, where `{episode}` in its name is the number.

    Gymnasium's `RecordVideo` holds a whole episode in memory, gigabytes for a long one.
    """

    def __init__(
        self, env: gym.Env[Any, Any], path: Path, fps: int | None = None, every: int = 1
    ) -> None:
        super().__init__(env)
        self._path, self._every = path, every
        fps = fps or frames_per_second(env)
        self._stride = -(-fps // _MAX_FPS)  # physics is slow to draw
        self._fps, self._draws = round(fps / self._stride), True
        self._episode, self._steps = -1, 0
        self._video: VideoWriter | None = None
        self._open_files = ExitStack()

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.finish()
        self._episode, self._steps = self._episode + 1, 0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        if self._draws and self._episode % self._every == self._steps % self._stride == 0:
            if (frame := picture(self.env)) is None:
                self._draws = False
            else:
                self._add(zoomed(frame))
        self._steps += 1
        return result

    def _add(self, frame: np.ndarray) -> None:
        if self._video is None:
            path = self._path.with_name(self._path.name.format(episode=self._episode))
            self._video = self._open_files.enter_context(video_writer(path, self._fps))
        self._video.add(frame)

    def finish(self) -> None:
        self._open_files.close()
        self._video = None

    def close(self) -> None:
        self.finish()
        super().close()
