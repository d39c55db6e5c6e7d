import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Till, finish, python

from montezuma_backward import ReplayResetEnv, ResetManager
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.failures import failure_weights
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.errors import UserError

FAILURES = CurriculumConfig(start_rule="failures", window_frames=10, later_start_share=0)
EPISODES = st.lists(st.tuples(st.integers(0, 999), st.integers(1, 2000), st.booleans()))


def record(start, frames, success):
    return EpisodeRecord(start, frames, 0.0, success, "goal" if success else "life_lost")


def test_weights_on_hand_worked_rates():
    rates = np.array([0.5, 0.0, 0.5, 1.0])
    assert failure_weights(rates, None) == pytest.approx(rates)
    assert failure_weights(rates, 0.5) == pytest.approx([0.5, 0, 0.5 / np.e, 1 / np.e**2])


def starts_after(records, config=FAILURES):
    env = ReplayResetEnv(Till(), Till.demo("." * 999 + "+"), config)
    manager = ResetManager(env.last_start, config, 1)
    manager.update(records)
    env.starts = manager.starts
    env.reset(seed=0)
    return np.array([env.reset()[1]["frame"] for _ in range(2000)]), manager


def test_starts_fall_before_failures_in_proportion_to_their_rates():
    early = [record(100, 100, False)] * 25 + [record(100, 200, True)] * 25
    late = [record(600, 100, False)] * 50
    starts, manager = starts_after(
        early + late, FAILURES.model_copy(update={"reach_failures": None})
    )
    assert set(starts) == {*range(193, 203), *range(693, 703)}
    assert (starts < 500).mean() == pytest.approx(1 / 3, abs=0.04)
    assert manager.expected_failures == pytest.approx(1.5, abs=0.05)
    assert manager.success_rate == 0.25


def test_with_no_known_failure_starts_fall_anywhere():
    starts, _ = starts_after([record(0, 1000, True)])
    assert np.histogram(starts, 5, (0, 1000))[0] == pytest.approx([400] * 5, rel=0.2)


@pytest.mark.parametrize("rule", ["backward", "failures"])
def test_a_share_of_episodes_starts_at_power_on(rule):
    config = CurriculumConfig(start_rule=rule, window_frames=10, power_on_share=0.3)
    starts, _ = starts_after([record(600, 100, False)], config)
    assert (starts == 0).mean() == pytest.approx(0.3, abs=0.04)


def test_a_share_of_episodes_starts_just_before_rewards_where_nothing_fails():
    config = FAILURES.replaced({"reward_start_share": 0.4})
    env = ReplayResetEnv(Till(), Till.demo("." * 299 + "+" + "." * 699 + "+"), config)
    manager = ResetManager(env.last_start, config, 1)
    manager.update([record(600, 100, False)] * 50)
    env.starts = manager.starts
    env.reset(seed=0)
    starts = np.array([env.reset()[1]["frame"] for _ in range(2000)])
    assert set(starts) == {*range(290, 300), *range(693, 703), *range(990, 1000)}
    assert np.histogram(starts, 3, (0, 1200))[0] == pytest.approx([400, 1200, 400], rel=0.15)


def test_a_place_that_is_learned_is_forgotten_and_one_not_visited_is_not():
    manager = ResetManager(1000, FAILURES, 1)
    manager.update([record(100, 10, False), record(800, 10, False)] * 50)
    for _ in range(20):
        manager.update([record(100, 50, True)] * 50)
    assert manager.expected_failures == pytest.approx(1, abs=0.03)
    assert manager.starting_point == 810


@given(st.lists(EPISODES, max_size=4))
def test_any_episodes_give_valid_starts_that_survive_a_restore(batches):
    manager, restored = ResetManager(999, FAILURES, 1), ResetManager(999, FAILURES, 1)
    for batch in batches:
        manager.update(record(*episode) for episode in batch)
    restored.load_state_dict(json.loads(json.dumps(manager.state_dict())))
    (starts,) = manager.starts
    frames = np.arange(1000)
    picks = [m.rules[0].sample(frames, np.random.default_rng(0)) for m in (manager, restored)]
    assert 0 <= picks[0] == picks[1] <= 999
    assert restored.metrics() == manager.metrics()
    assert 0 <= starts.starting_point <= 999
    failed = any(not success for batch in batches for _, _, success in batch)
    assert failed == (manager.expected_failures > 0)


def test_there_is_no_starting_point_to_set():
    with pytest.raises(UserError, match="start_rule=backward"):
        ResetManager(1000, FAILURES).starting_point = 0


def test_ranks_agree_with_one_manager_on_two_demos():
    code = """
import numpy as np
from montezuma_backward import ResetManager
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.runtime.mpi import World
from montezuma_backward.envs.episodes import EpisodeRecord
world, random = World.join(), np.random.default_rng(0)
config = CurriculumConfig(start_rule="failures")
shared, alone = ResetManager([1000, 500], config, world=world), ResetManager([1000, 500], config)
for _ in range(20):
    draws = random.integers([500, 100, 2, 2], size=(20, 4)).tolist()
    records = [EpisodeRecord(s, 1 + n, 0, bool(won), "goal", demo) for s, n, won, demo in draws]
    alone.update(records)
    shared.update([records[:15], [], records[15:]][world.rank])
verdicts = world.gather(shared.state_dict() == alone.state_dict())
if world.rank == 0:
    print(verdicts, shared.expected_failures > 1)
"""
    assert finish([*python(3), "-c", code]).stdout == "[True, True, True] True\n"
