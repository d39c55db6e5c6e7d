"""Write pictures to an MP4 or a GIF, one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.stream import VideoStream
from PIL import Image, ImageDraw

from montezuma_backward.runtime.files import atomic_write

VIDEO_FPS = 20  # divides the game's rate, and a GIF's hundredths of a second
_CAPTION_ROWS, _SMALL_SIDE = 20, 300


def zoomed(screen: np.ndarray) -> np.ndarray:
    """Doubled if it is small. Its sides are even, as a video needs."""
    height, width = screen.shape[:2]
    if max(height, width) > _SMALL_SIDE:
        return screen[: height // 2 * 2, : width // 2 * 2]
    return screen.repeat(2, 0).repeat(2, 1)


def captioned(screen: np.ndarray, caption: str) -> np.ndarray:
    picture = Image.fromarray(np.pad(zoomed(screen), ((0, _CAPTION_ROWS), (0, 0), (0, 0))))
    ImageDraw.Draw(picture).text((6, picture.height - _CAPTION_ROWS + 4), caption, "white")
    return np.asarray(picture)


def _with_palette(picture: np.ndarray) -> av.VideoFrame:
    """FFmpeg's own palette is fixed, and would dither the game's colours."""
    indexed = Image.fromarray(picture).quantize(method=Image.Quantize.FASTOCTREE)
    colours = np.reshape(indexed.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)  # alpha first
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.asarray(indexed), palette), format="pal8")  # type: ignore[arg-type]


class VideoWriter:
    def __init__(self, container: OutputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._begun = False

    def add(self, picture: np.ndarray) -> None:
        """`picture` is RGB, and as large as the first."""
        stream = self._stream
        if not self._begun:
            stream.height, stream.width = picture.shape[:2]
            self._begun = True
        if stream.pix_fmt == "pal8":
            frame = _with_palette(picture)
        else:
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
        self._container.mux(stream.encode(frame))


@contextmanager
def video_writer(path: Path, fps: int) -> Iterator[VideoWriter]:
    """A GIF if `path` ends in .gif, else an MP4. The file appears once it is whole."""
    gif = path.suffix.lower() == ".gif"
    with atomic_write(path) as file, av.open(file, "w", "gif" if gif else "mp4") as container:
        if gif:
            stream = container.add_stream("gif", fps, pix_fmt="pal8")
        else:
            stream = container.add_stream("h264", fps, {"preset": "veryfast"})
        stream.thread_count = 1
        yield VideoWriter(container, stream)
        container.mux(stream.encode())
