"""Montezuma's levels are counted, and its endless rewards are not."""

import numpy as np
import pytest

from montezuma_backward import Demo
from montezuma_backward.envs.atari.levels import LevelWatch
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.rollouts import RolloutTask, RolloutWorker


@pytest.mark.slow
def test_the_long_demo_has_two_levels_and_then_an_endless_treasure_room():
    demo = Demo.load("montezuma-long")
    emulator = demo.emulator_at(0)
    watch, states = LevelWatch(emulator.ram), {}
    for frame in demo.replay(emulator):
        states = {frame: emulator.pack()} if frame % 200 == 0 else states
        if watch.is_endless(demo.rewards[frame - 1]):
            break
    assert (watch.levels, demo.scores[frame - 1]) == (2, 45_900)
    ((first, state),) = states.items()
    task = RolloutTask(state, b"\0", bytes(demo.actions[first::4].tolist()), 1000)
    (result,) = RolloutWorker(demo.game, SearchConfig()).run([task])
    assert result.steps == -(-(frame - first) // 4)
    assert not any(visit.reward for visit in result.visits)


def test_a_key_that_keeps_coming_back_in_one_level_is_endless():
    ram = np.zeros(128, np.uint8)
    watch, verdicts = LevelWatch(lambda: ram), []
    for ram[3], reward in [*[(1, 100)] * 3, (15, 1000), (1, 0), (7, 100), *[(1, 100)] * 4]:
        verdicts.append(watch.is_endless(reward))
    assert (verdicts, watch.levels) == ([False] * 9 + [True], 1)
