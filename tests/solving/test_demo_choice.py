"""Which of two demos `solve` trains on."""

from types import SimpleNamespace

import pytest

from montezuma_backward import Demo
from montezuma_backward.solving.demos import cut_to, is_better


@pytest.mark.parametrize(
    ("score", "frames", "expected"),
    [(1010, 800, True), (1010, 1200, False), (1100, 1200, True), (1000, 500, False)],
)
def test_a_longer_demo_must_score_clearly_more(score, frames, expected):
    last = SimpleNamespace(score=1000, frames=800)
    assert is_better(SimpleNamespace(score=score, frames=frames), last) == expected


def test_a_demo_that_is_too_long_ends_at_its_last_gain_that_fits():
    demo = Demo.load("montezuma-first-room")
    key, door = (demo.until_score(score).frames for score in (100, 400))
    assert cut_to(demo, demo.frames) is demo
    cut = cut_to(demo, door - 1).verify()
    assert (cut.score, cut.frames) == (100, key)
    assert cut_to(demo, key - 1) is None
