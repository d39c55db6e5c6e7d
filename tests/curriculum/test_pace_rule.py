from functools import partial

import numpy as np
import pytest

from montezuma_backward import Demo
from montezuma_backward.config import ObservationConfig
from montezuma_backward.curriculum.pace_rule import Pace, PaceRule
from montezuma_backward.curriculum.replay_reset import ReplayResetEnv
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.matchers import RamCounter
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.errors import UserError

GATES_LEFT, NEVER_CHANGES = 107, 1
NOOP, RIGHT = 0, 1


@pytest.fixture(scope="module")
def straight_down():
    return AtariReplay(Demo.from_actions("skiing", [NOOP] * 2200), ObservationConfig())


def played(replay, action):
    rule = partial(PaceRule, Pace(replay, RamCounter(replay, GATES_LEFT)))
    env = ReplayResetEnv(AtariSteps("skiing", replay.config), rule)
    env.reset(options={"start_frame": 0})
    infos = [env.step(action)[-1]]
    while "record" not in infos[-1]:
        infos.append(env.step(action)[-1])
    return sum(info["progress"] for info in infos), infos[-1]["record"]


def test_each_gate_passed_is_progress(straight_down):
    progress, record = played(straight_down, NOOP)
    missed = -straight_down.demo.rewards[-1] // 500
    assert progress == 20 - missed > 0
    assert record.success


def test_an_episode_that_stands_still_soon_fails(straight_down):
    progress, record = played(straight_down, RIGHT)
    legs = np.diff(Pace(straight_down, RamCounter(straight_down, GATES_LEFT)).frames, prepend=0)
    assert (progress, record.success, record.reason) == (0, False, "fell_behind")
    assert legs[0] < record.frames < 3 * legs.max()


def test_a_byte_that_counts_nothing_is_refused(straight_down):
    with pytest.raises(UserError, match="never changes"):
        RamCounter(straight_down, NEVER_CHANGES)
