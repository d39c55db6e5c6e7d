"""Cells: the quick downscaling of screens, against OpenCV's, and RAM fields."""

import cv2
import numpy as np
import pytest

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.cells import downscaled, make_cells
from montezuma_backward.search.config import SearchConfig


@pytest.mark.parametrize("game", ["ms_pacman", "air_raid"])  # 210 and 250 rows
def test_it_equals_the_area_resize_but_for_ties(game):
    emulator, random = Emulator(game), np.random.default_rng(0)
    for _ in range(10):
        emulator.hold(int(random.integers(6)), 40)
        screen = emulator.grey_screen()
        for size in (8, 11), (10, 14), (1, 1), (37, 51), (160, 210):
            exact = cv2.resize(screen.astype(np.float64), size, interpolation=cv2.INTER_AREA)
            assert abs(downscaled(screen, *size) - exact).max() <= 0.501


def test_fields_that_are_all_unused_give_one_cell():
    config = SearchConfig(cells="ram", fields=[{"name": "clock", "address": 0, "role": "time"}])
    cells, emulator = make_cells(config), Emulator("pong")
    cells.begin(emulator, None)
    assert cells.read(emulator) == b"\0"
