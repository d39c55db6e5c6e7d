"""The pace byte, against what is known of the games' RAM, and the search that follows it."""

from contextlib import closing

import pytest

from montezuma_backward import api
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.pace import find_pace
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import NOOP, RandomPolicy
from montezuma_backward.search.run import explore_config
from montezuma_backward.search.sprint import Sprinter
from montezuma_backward.search.start import Start


@pytest.mark.parametrize(("game", "address"), [("skiing", 107), ("bowling", 36), ("freeway", None)])
def test_gates_and_turns_set_the_pace_and_a_clock_does_not(game, address):
    emulator = Emulator(game)
    policy = RandomPolicy(emulator, SearchConfig(), seed=0)
    assert find_pace(emulator, emulator.pack(), policy) == address


@pytest.mark.parametrize("waits", [True, False])
def test_a_way_is_also_tried_after_a_wait_unless_time_costs_points(waits):
    config = explore_config({"game": "bowling"}, ConfigFiles())
    policy, throw = RandomPolicy(Start(config).emulator, config.search, 0), b"\1" * 30 + b"\4" * 77
    with closing(RolloutPool(config.game, config.search, 1, World())) as pool:
        sprinter = Sprinter(pool, policy, lambda: True, waits)
        edits = [sprinter._edited(throw) for _ in range(300)]
    delayed = [plan for plan in edits if plan.startswith(NOOP) and plan.lstrip(NOOP) == throw]
    assert len(delayed) / len(edits) == pytest.approx(1 / 3 if waits else 0, abs=0.1)


@pytest.mark.slow
@pytest.mark.long
def test_a_sprint_passes_most_gates(tmp_path):
    result = api.explore(game="skiing", out=tmp_path / "a.demo", total_frames=5e5, processes=1)
    assert result.demos[tmp_path / "a.demo"].score > -7000  # straight down scores -9,013
    assert result.game_config["tracking"]["pace"] == 107
