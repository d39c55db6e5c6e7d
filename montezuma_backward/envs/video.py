"""Film episodes as MP4."""

from pathlib import Path
from typing import Any

import av
import gymnasium as gym
import numpy as np

_ZOOM = 2


class EpisodeVideo(gym.Wrapper[Any, Any, Any, Any]):
    """Films every `every`th episode to `path`, where `{episode}` in its name is the number.

    Gymnasium's `RecordVideo` holds a whole episode in memory, gigabytes for a long one.
    """

    def __init__(self, env: gym.Env[Any, Any], path: Path, fps: int, every: int = 1) -> None:
        super().__init__(env)
        self._path, self._fps, self._every = path, fps, every
        self._episode = -1
        self._file: av.container.OutputContainer | None = None

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._finish()
        self._episode += 1
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        if self._episode % self._every == 0:
            self._add(np.asarray(self.env.render()).repeat(_ZOOM, 0).repeat(_ZOOM, 1))
        return result

    def _add(self, screen: np.ndarray) -> None:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            path = self._path.with_name(self._path.name.format(episode=self._episode))
            self._file = av.open(str(path.absolute()), "w")
            self._stream = self._file.add_stream("h264", self._fps, {"preset": "veryfast"})
            self._stream.height, self._stream.width = screen.shape[:2]
            self._stream.thread_count = 1
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(screen, format="rgb24")))

    def _finish(self) -> None:
        if self._file is not None:
            self._file.mux(self._stream.encode())
            self._file.close()
            self._file = None

    def close(self) -> None:
        self._finish()
        super().close()
