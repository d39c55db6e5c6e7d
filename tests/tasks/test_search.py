"""The search with cells from observations."""

import gymnasium as gym
import numpy as np
import pytest
from support import Lock, refusal

from montezuma_backward import Demo, api
from montezuma_backward.search.observed import cells


class Barren(Lock):
    def step(self, action):
        return super().step(action)[0], 0.0, True, False, {}


class Pit(Lock):
    """Steps cost, and a wrong digit after the third ends the episode."""

    def step(self, action):
        observation, reward, terminated, *rest = super().step(action)
        return observation, reward or -0.01, terminated and self.place > 2, *rest


class AtTheGoal(Lock):
    def step(self, action):
        return super().step(action)[0], 1.0, True, False, {}


for kind in (Barren, Pit, AtTheGoal):
    gym.register(f"{kind.__name__}-v0", kind)


def test_each_pair_of_varying_numbers_has_a_grid():
    points = np.array([[0, 5, 0, 0], [0.01, 5, 0, 1], [1, 5, 1, 1]])
    first, second, third = cells.grid_cells(points, np.random.default_rng(0))
    assert (first == second).tolist() == [True, False, False]
    assert not (second == third).any()
    assert cells.grid_cells(np.eye(40), np.random.default_rng(0)).shape == (40, 64)


def test_only_the_best_entry_of_a_cell_is_chosen_and_more_often_if_it_is_rare():
    rarity = cells.rarities(np.array([[0], [0], [1]]), np.array([[0], [0], [0], [1]]))
    assert rarity == pytest.approx([0.2, 0, 0.8])


def test_a_search_opens_a_lock_and_goes_on_for_more_demos(tmp_path):
    keys = {"env": "Lock-v0", "out": tmp_path / "a.demo", "processes": 1}
    first = api.explore(**keys)
    assert (first.ending, tuple(Demo.load(keys["out"]).actions)) == ("goal", Lock.CODE)
    second = api.explore(**keys, demos=2)
    assert [demo.seed for demo in second.demos.values()] == [0, 1]
    assert second.frames > first.frames
    assert "another seed" in refusal("explore", "env=Lock-v0", f"out={keys['out']}", "seed=1")


@pytest.mark.parametrize("name", ["Pit-v0", "AtTheGoal-v0"])
def test_a_search_ends_at_the_goal_that_pays(tmp_path, name):
    result = api.explore(env=name, out=tmp_path / "a.demo", processes=1, total_frames=1e5)
    assert (result.ending, Demo.load(tmp_path / "a.demo").rewards[-1]) == ("goal", 1)


def test_a_demo_from_a_noisy_environment_replays(tmp_path):
    result = api.explore(env="FrozenLake-v1", out=tmp_path / "a.demo", processes=2, demos=2)
    assert [demo.verify().score for demo in result.demos.values()] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("env=Barren-v0 total_frames=200", "found no reward"),
        ("env=Lock-v0 search.cells=ram", "for Atari games"),
        ("env=Nothing-v0", "Cannot make env=Nothing-v0"),
    ],
)
def test_a_search_that_cannot_work_says_why(tmp_path, arguments, message):
    assert message in refusal("explore", *arguments.split(), "processes=1", cwd=tmp_path)
