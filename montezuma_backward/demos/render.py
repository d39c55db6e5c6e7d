"""Replay a demo into a film and a contact sheet."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from montezuma_backward.demos.contact_sheet import SHOTS, contact_sheet
from montezuma_backward.demos.demo import Demo
from montezuma_backward.emulator import FRAMES_PER_SECOND, Emulator
from montezuma_backward.files import atomic_write
from montezuma_backward.film import filming, zoomed

_FILM_FPS = 20  # divides the game's rate, and a GIF's hundredths of a second
_CAPTION_ROWS = 20


def _captioned(screen: np.ndarray, frame: int, score: float) -> np.ndarray:
    picture = Image.fromarray(np.pad(zoomed(screen), ((0, _CAPTION_ROWS), (0, 0), (0, 0))))
    caption = f"frame {frame:,}    score {score:,.10g}"
    ImageDraw.Draw(picture).text((6, picture.height - _CAPTION_ROWS + 4), caption, "white")
    return np.asarray(picture)


def render_demo(
    demo: Demo, film_path: Path | None, sheet_path: Path | None, speed: int = 1
) -> None:
    emulator = Emulator(demo.game)
    shot_frames = set(np.linspace(0, demo.frames, SHOTS + 1)[1:].round().astype(int).tolist())
    stride = speed * FRAMES_PER_SECOND // _FILM_FPS
    shots, lives, before = {}, [], emulator.ale.getScreenRGB()
    with ExitStack() as files:
        film = film_path and files.enter_context(filming(film_path, _FILM_FPS))
        for frame in demo.replay(emulator):
            lives.append(emulator.lives())
            screen = emulator.ale.getScreenRGB()
            # Some games draw a thing only on every other frame.
            pooled, before = np.maximum(screen, before), screen
            if frame in shot_frames:
                shots[frame] = pooled
            if film and (frame % stride == 0 or frame == demo.frames):
                film.add(_captioned(pooled, frame, demo.scores[frame]))
    if sheet_path:
        with atomic_write(sheet_path) as file:
            contact_sheet(demo.game, shots, demo.scores, np.array(lives)).save(file, "png")
