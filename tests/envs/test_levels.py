"""Montezuma's levels are counted, and its endless rewards are not."""

import numpy as np
import pytest

from montezuma_backward import Demo
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.levels import LevelWatch
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.rollouts import RolloutTask, RolloutWorker

FIRE, RIGHT, LEFT, RIGHTFIRE = 1, 3, 4, 11
# A jump at the wall as the treasure room's time runs out, then a walk to the next jewel.
INTO_OVERTIME = [RIGHTFIRE] * 10 + [LEFT] * 80 + [RIGHT] * 2 + [FIRE] * 10
LATE_FRAME = 5600


@pytest.fixture(scope="module")
def overtime():
    level = Demo.load("montezuma-level-1").until_frame(LATE_FRAME)
    demo = level.continued(np.repeat(INTO_OVERTIME, 4).tolist(), "scripted")
    assert (level.score, demo.score) == (7500, 8500)
    return demo


def test_a_demo_is_cut_before_a_jewel_in_overtime(overtime):
    assert overtime.before_endless_rewards().score == 7500


def test_a_rollout_is_dropped_at_a_jewel_in_overtime(overtime):
    task = RolloutTask(overtime.emulator_at(LATE_FRAME).pack(), b"\0", bytes(INTO_OVERTIME), 1000)
    (result,) = RolloutWorker(overtime.game, SearchConfig()).run([task])
    assert 0 <= LATE_FRAME + 4 * result.steps - overtime.until_score(8500).frames < 4
    assert not any(visit.reward for visit in result.visits)


def test_training_is_paid_for_the_levels_end_but_not_for_a_jewel_in_overtime(overtime):
    def paid(actions):
        env = AtariSteps(overtime.game)
        stack, _ = env.reset(seed=0)
        env.restore(overtime.emulator_at(LATE_FRAME).save(), stack, 0)
        return sum(env.step(action)[1] for action in actions)

    assert (paid(INTO_OVERTIME), paid([0] * 30)) == (0, 10_000)


def test_a_key_that_keeps_coming_back_in_one_level_is_endless():
    ram = np.zeros(128, np.uint8)
    watch, verdicts = LevelWatch(lambda: ram), []
    for ram[3], reward in [*[(1, 100)] * 3, (15, 1000), (1, 0), (7, 100), *[(1, 100)] * 4]:
        verdicts.append(watch.is_endless(reward))
    assert (verdicts, watch.levels) == ([False] * 9 + [True], 1)
