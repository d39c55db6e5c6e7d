"""The actions that imitation teaches, on the real game."""

import numpy as np
import pytest
from support import ROOT

from montezuma_backward import Demo
from montezuma_backward.config import TrainConfig
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.registry import simulator_for

RIGHT, RIGHTFIRE = 3, 11


def taught(demo, release_fire=True):
    simulator = simulator_for(TrainConfig(game=demo.game, imitation={"release_fire": release_fire}))
    return simulator.demo_actions(simulator.replay(demo))


@pytest.mark.parametrize("release_fire", [False, True])
def test_a_held_button_is_taught_as_one_press_for_each_jump(release_fire):
    held = [RIGHT] + [RIGHTFIRE] * 12 + [RIGHT] + [RIGHTFIRE] * 6
    pressed = [RIGHT, RIGHTFIRE] + [RIGHT] * 12 + [RIGHTFIRE] + [RIGHT] * 5
    demo = Demo.from_actions("pitfall", np.repeat(held, 4).tolist())
    assert taught(demo, release_fire).tolist() == (pressed if release_fire else held)


def test_the_taught_actions_win_the_demos_treasure_with_few_presses():
    demo = Demo.load(ROOT / "demos/pitfall.demo").until_score(4000)
    actions, emulator = taught(demo), Emulator("pitfall")
    assert sum(map(emulator.act, actions.repeat(4))) == 4000
    assert emulator.lives() == 3
    assert 0 < (actions == RIGHTFIRE).sum() < (demo.actions[::4] == RIGHTFIRE).sum() / 5
