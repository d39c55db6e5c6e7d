"""The pace byte, against what is known of the games' RAM, and the search that follows it."""

import pytest

from montezuma_backward import api
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.pace import find_pace
from montezuma_backward.search.random_policy import RandomPolicy


@pytest.mark.parametrize(("game", "address"), [("skiing", 107), ("bowling", 36), ("freeway", None)])
def test_gates_and_turns_set_the_pace_and_a_clock_does_not(game, address):
    emulator = Emulator(game)
    policy = RandomPolicy(emulator, SearchConfig(), seed=0)
    assert find_pace(emulator, emulator.pack(), policy) == address


@pytest.mark.slow
@pytest.mark.long
def test_a_sprint_passes_most_gates(tmp_path):
    result = api.explore(game="skiing", out=tmp_path / "a.demo", total_frames=5e5, processes=1)
    assert result.demos[tmp_path / "a.demo"].score > -7000  # straight down scores -9,013
    assert result.game_config["tracking"]["pace"] == 107
