"""Leaving a play at one of its rewards, in Montezuma's first room: a key, and then a door."""

from contextlib import closing

import pytest

from montezuma_backward import Demo
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.branching import Brancher
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.run import explore_config
from montezuma_backward.search.start import Start

LATER = 10**6  # frames: more than a trial's


@pytest.fixture
def branching():
    config = explore_config({"game": "montezuma"}, ConfigFiles())
    start = Start(config)
    plan = bytes(Demo.load("montezuma-first-room").until_score(400).actions[::4].tolist())
    archive = Archive(start.entry, make_cells(config.search), 0.5, 10**9)
    with closing(RolloutPool(config.game, config.search, 1, World())) as pool:
        brancher = Brancher(start.entry, plan, pool, archive, start.emulator)
        yield brancher, archive, start.entry, next(pool.play([(start.entry, plan)]))


def test_each_reward_is_barred_in_turn_and_then_none(branching):
    brancher, archive, start, passed = branching
    for trial, score in enumerate((0, 100, 400)):
        brancher.review(trial * LATER)
        brancher.review(trial * LATER + 1)
        assert archive.best.score == brancher.allowed(start, passed)[-1].score == score


def test_the_same_points_from_another_place_end_the_trials(branching):
    brancher, archive, _, passed = branching
    brancher.review(LATER)
    before, door = passed[-2:]
    assert brancher.allowed(before, [door]) == []
    door.cell = next(entry for entry in passed if entry.score == 100).cell
    archive.add(before, brancher.allowed(before, [door]))
    brancher.review(2 * LATER)
    assert archive.best is door
    assert door in archive.entries
