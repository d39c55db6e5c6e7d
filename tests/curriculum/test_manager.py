import json

import numpy as np
import pytest
from support import finish, python

from montezuma_backward import ResetManager
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.errors import UserError


def record(start, success):
    return EpisodeRecord(int(start), 10, 0.0, bool(success), "goal" if success else "fell_behind")


def simulate(manager, envs, updates, chance, seed=0):
    """Feed the manager an agent that succeeds from `start` with `chance(start)`."""
    random, path = np.random.default_rng(seed), []
    for _ in range(updates):
        edge = manager.starting_point
        starts = np.maximum(edge - 4 * random.integers(80, size=envs), 0)
        later = 4 * random.integers(edge // 4, manager.last_start // 4 + 1, size=envs)
        starts = np.where(random.random(envs) < 0.2, later, starts)
        path.append(manager.update(record(s, random.random() < chance(s)) for s in starts))
    return path


@pytest.mark.parametrize(("envs", "updates"), [(1, 3000), (16, 200), (4000, 40)])
def test_fault_7_any_number_of_environments_finds_the_agents_limit(envs, updates):
    path = simulate(ResetManager(4000), envs, updates, lambda start: 0.9 * (start >= 2000))
    settled = path[len(path) * 3 // 4 :]
    # Rates of 0.9 sum to 0.2 * 320 after 71 frames.
    assert np.median(settled) == pytest.approx(2071, abs=30)
    assert 1900 < min(path) <= max(settled) < 2300


@pytest.mark.parametrize(("envs", "updates"), [(1, 3000), (4000, 40)])
def test_the_start_reaches_0_and_stays(envs, updates):
    manager = ResetManager(2000)
    path = simulate(manager, envs, updates, lambda start: 0.6)
    assert set(path[path.index(0) :]) == {0}
    assert manager.complete
    assert not manager.mastered


def test_fault_6_the_start_leaves_0_again_when_the_agent_forgets():
    manager = ResetManager(2000)
    simulate(manager, 100, 30, lambda start: 1)
    assert (manager.starting_point, manager.mastered) == (0, True)
    path = simulate(manager, 100, 30, lambda start: start >= 600)
    assert 600 < path[-1] < 750
    assert max(np.diff(path)) <= 100
    assert not manager.mastered


def test_late_episodes_from_an_old_window_do_not_carry_the_start_further():
    manager = ResetManager(4000)
    moved = manager.update([record(start, True) for start in range(3684, 4001, 4)] * 10)
    assert moved == 3744
    assert manager.update([record(start, True) for start in range(3684, 3745, 4)] * 10) == moved


def test_a_start_set_by_hand_is_not_a_finished_curriculum():
    manager = ResetManager(2000)
    simulate(manager, 100, 30, lambda start: 1)
    manager.starting_point = 0
    assert (manager.complete, manager.power_on_rate) == (False, None)
    with pytest.raises(UserError, match="0 to 2,000"):
        manager.starting_point = 2004


def test_with_the_curriculum_off_the_start_is_always_0():
    manager = ResetManager(2000, CurriculumConfig(enabled=False))
    assert set(simulate(manager, 100, 5, lambda start: 0)) == {0}


def test_a_restored_manager_goes_on_as_the_first_would():
    first, second = ResetManager(1000), ResetManager(1000)
    simulate(first, 7, 53, lambda start: 0.5)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    paths = [simulate(manager, 7, 50, lambda start: 0.5) for manager in (first, second)]
    assert paths[0] == paths[1]
    assert first.state_dict() == second.state_dict()


def test_ranks_agree_with_one_manager_that_sees_every_episode():
    code = """
import numpy as np
from montezuma_backward import ResetManager
from montezuma_backward.runtime.mpi import World
from montezuma_backward.envs.episodes import EpisodeRecord
world, random = World.join(), np.random.default_rng(0)
shared, alone = ResetManager(1000, world=world), ResetManager(1000)
for _ in range(40):
    starts = np.maximum(alone.starting_point - 4 * random.integers(80, size=20), 0)
    records = [EpisodeRecord(s, 1, 0, random.random() < 0.5, "goal") for s in starts]
    alone.update(records)
    shared.update([records[:15], [], records[15:]][world.rank])
verdicts = world.gather(shared.state_dict() == alone.state_dict())
if world.rank == 0:
    print(verdicts, shared.starting_point)
"""
    assert finish([*python(3), "-c", code]).stdout == "[True, True, True] 0\n"
