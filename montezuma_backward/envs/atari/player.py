"""Find the pixels that the player controls, by trying other actions than the demo's."""

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from montezuma_backward.envs.atari.steps import Screens
from montezuma_backward.runtime.files import atomic_write, waiting_lock

if TYPE_CHECKING:
    from montezuma_backward.envs.atari.replay import AtariReplay

SHADES = 12  # a smaller difference between two pixels is no difference
SCENE_SHARE = 0.1  # images that differ in more of their pixels show different scenes
_MIN_PIXELS, _PIXELS = 8, 48
_BRANCH_EVERY, _BRANCH_STEPS = 2, 16
_SAMPLE_STEPS, _STRETCH_STEPS = 1536, 128
_MOVED_ON_STEPS = 8


class PlayerPixels(NamedTuple):
    """A row for each step of the demo. Unused entries have `shown == hidden`."""

    pixels: np.ndarray  # indices into the flat image
    shown: np.ndarray  # their values in the demo
    hidden: np.ndarray  # their values with the player somewhere else

    def positions(
        self, shape: tuple[int, ...], small_too: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which enough of the player was found, and its [row, column] at each.

        With `small_too`, a few pixels are enough where no nearby step has more: a map shows a dot.
        """
        used = self.shown != self.hidden
        counts, enough = used.sum(axis=1), np.array(_MIN_PIXELS)
        if small_too:
            nearby = sliding_window_view(np.pad(counts, _MOVED_ON_STEPS), 2 * _MOVED_ON_STEPS + 1)
            enough = nearby.max(axis=1).clip(1, _MIN_PIXELS)
        steps = np.flatnonzero(counts >= enough)
        pixels = np.stack(np.unravel_index(self.pixels[steps], shape)[:2], axis=-1)
        return steps, np.nanmedian(np.where(used[steps, :, None], pixels, np.nan), axis=1)


def _sample(steps: int) -> np.ndarray:
    """Whether each step of a demo is in the sample: stretches that are spread over all of it."""
    return np.arange(steps) // _STRETCH_STEPS % -(-steps // _SAMPLE_STEPS) == 0


def frames_to_sample(demo_frames: int, frames_per_step: int) -> int:
    """What `find_player` emulates with `sample`, at most."""
    steps = int(_sample(demo_frames // frames_per_step + 1).sum())
    return -(-steps // _BRANCH_EVERY) * _BRANCH_STEPS * frames_per_step


def find_player(replay: "AtariReplay", sample: bool = False) -> PlayerPixels:
    """Kept in the replay's cache: it costs eight replays of the demo, or of a `sample` of it."""
    wanted = _sample(len(replay.images)) if sample else np.ones(len(replay.images), bool)
    path = replay.folder / ("avatars.npy" if wanted.all() else "some-avatars.npy")
    with waiting_lock(replay.folder.with_suffix(".lock")):
        if not path.exists():
            branches = enumerate(_branches(replay, wanted))
            rows = [_player_pixels(replay, step, others) for step, others in branches]
            with atomic_write(path) as file:
                np.save(file, np.stack(rows, axis=1))
    return PlayerPixels(*np.load(path))


def _branches(replay: "AtariReplay", wanted: np.ndarray) -> Iterator[list[np.ndarray]]:
    """For each step, the images of games that left the demo shortly before and held one action."""
    emulator = replay.demo.emulator_at(0)
    screens, random = Screens(emulator, replay.config), np.random.default_rng(0)
    coming: deque[list[np.ndarray]] = deque([] for _ in range(_BRANCH_STEPS))
    for step in range(len(replay.images)):
        yield coming.popleft()
        coming.append([])
        if step % _BRANCH_EVERY or not wanted[step]:
            continue
        emulator.restore(replay.state(step))
        action, lives = int(random.integers(len(emulator.action_set))), emulator.lives()
        for images in coming:
            for frame in range(replay.frames_per_step):
                emulator.act(action)
                if frame == replay.frames_per_step - 2:
                    screens.keep()
            image = screens.image()
            if emulator.lives() < lives:  # most games freeze, so everything would differ
                break
            images.append(image.ravel())


def _player_pixels(replay: "AtariReplay", step: int, branches: list[np.ndarray]) -> np.ndarray:
    """The player is what the demo shows, and neither most branches nor its own future do."""
    row = np.zeros((3, _PIXELS), np.int32)
    image = replay.images[step].ravel().astype(np.int16)
    others = np.array([other for other in branches if (other != image).mean() < SCENE_SHARE])
    if len(others):
        future = replay.images[min(step + _MOVED_ON_STEPS, len(replay.images) - 1)].ravel()
        votes = (abs(others - image) > SHADES).mean(axis=0)
        pixels = np.flatnonzero((votes > 0.5) & (abs(future - image) > SHADES))
        hidden = np.median(others[:, pixels], axis=0)
        clearest = np.argsort(-abs(image[pixels] - hidden), kind="stable")[:_PIXELS]
        row[:, : len(clearest)] = pixels[clearest], image[pixels[clearest]], hidden[clearest]
    return row
