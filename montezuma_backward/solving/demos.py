"""Choose between the demo that a search has found and the one before."""

import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.solving.schedule import has_improved


def until_last_gain(demo: Demo) -> Demo | None:
    gains = np.flatnonzero(demo.rewards > 0)
    return demo.until_frame(int(gains[-1]) + 1) if gains.size else None


def cut_to(demo: Demo, frames: int) -> Demo | None:
    """If it is longer, up to its last gain within that many."""
    return demo if demo.frames <= frames else until_last_gain(demo.until_frame(frames))


def is_better(demo: Demo, last: Demo) -> bool:
    """A few points more do not pay for a longer route, which is harder to learn."""
    is_no_longer = demo.frames <= last.frames
    return has_improved(demo.score, last.score) or (demo.score > last.score and is_no_longer)
