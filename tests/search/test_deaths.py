"""Hero shows a death for 100 frames before it takes the life, and counts out each level's bonus."""

import numpy as np
import pytest

from montezuma_backward import api
from montezuma_backward.explore import read_arguments
from montezuma_backward.search import progress
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.changes import DOWN as FALLS
from montezuma_backward.search.changes import UP as RISES
from montezuma_backward.search.changes import WITH_SCENE, no_changes
from montezuma_backward.search.entries import Safety
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.retries import Attempt, after_near_misses
from montezuma_backward.search.rollouts import RolloutWorker
from montezuma_backward.search.start import Start

NOOP, RIGHT, LEFT, DOWN, LEFTFIRE = (bytes([n]) for n in (0, 3, 4, 5, 12))
LIGHT_THE_FUSE = NOOP * 36 + RIGHT * 8 + DOWN * 2
STAY, RUN = NOOP * 60, LEFT * 6 + NOOP * 6
TO_THE_MINER = RIGHT * 14 + NOOP * 40 + LEFTFIRE * 30 + NOOP * 150 + RIGHT * 4
ROOM, X, Y, LEVEL = 28, 27, 31, 117
WALL = 75  # points


@pytest.fixture(scope="module")
def config():
    fields = f"{{name:room,address:{ROOM},role:area}},{{name:x,address:{X},step:8}}"
    fields += f",{{name:y,address:{Y},step:8}}"
    return read_arguments(["game=hero", "search.cells=ram", f"search.fields=[{fields}]"])


@pytest.fixture
def start(config):
    return Start(config)


def play(config, entry, plan, min_steps=None):
    (result,) = RolloutWorker("hero", config.search).run([entry.task(plan, min_steps)])
    return result


def test_a_rollout_waits_for_a_death_to_count_and_keeps_no_state_from_it(config, start):
    result = play(config, start.entry, LIGHT_THE_FUSE + STAY, len(LIGHT_THE_FUSE) + 4)
    assert len(LIGHT_THE_FUSE) + 25 < result.steps < len(LIGHT_THE_FUSE + STAY)
    assert result.near_miss.reward == WALL
    assert {visit.reward for visit in result.visits} == {0}
    assert result.visits[-1].in_danger


def test_a_near_miss_is_tried_again_until_its_cell_has_the_reward(config, start):
    archive = Archive(start.entry, make_cells(config.search), 0.5, 10**9)
    policy = RandomPolicy(start.emulator, config.search, seed=0)
    miss = Attempt(start.entry, LIGHT_THE_FUSE + STAY, 50)
    played = [(miss, play(config, *miss))] * 32
    for retry in (retries := after_near_misses(played, archive, policy)):
        archive.add(retry.start, retry.start.children(retry.plan, play(config, *retry)))
    assert len(retries) == 24
    assert archive.best.score >= WALL
    assert archive.best.safety > Safety.DOUBTFUL

    plan = LIGHT_THE_FUSE + RUN + RIGHT * 10
    archive.add(start.entry, start.entry.children(plan, play(config, start.entry, plan)))
    assert not after_near_misses(played, archive, policy)


def test_a_bonus_is_played_through_and_only_its_end_is_kept(config, start):
    plan = LIGHT_THE_FUSE + RUN + TO_THE_MINER
    rewards = [visit.reward for visit in play(config, start.entry, plan).visits]
    assert rewards[-1] > 2000
    assert not [reward for reward in rewards if 200 < reward < rewards[-1]]


@pytest.mark.parametrize(
    ("values", "scores", "falls", "is_level"),
    [
        ([0, 0, 1, 1, 2], [0, 75, 900, 950, 2000], 0, True),
        ([0, 0, 1, 1, 2], [0, 75, 900, 950, 2000], 1, False),
        ([0, 0, 1, 1, 1], [75, 75, 75, 950, 950], 0, False),  # a door that only opens one way
        ([1, 1, 1, 1, 1], [0, 75, 900, 950, 2000], 0, False),
    ],
)
def test_a_level_only_rises_and_outscores_the_one_before(values, scores, falls, is_level):
    changes, rams = no_changes(), np.zeros((len(values), 128), np.uint8)
    changes[[RISES, WITH_SCENE, FALLS], LEVEL] = 9, 9, falls
    rams[:, LEVEL] = values
    assert progress.level_byte(changes, rams, np.array(scores)) == (LEVEL if is_level else None)


@pytest.mark.slow
def test_a_search_finds_the_level_and_goes_on_in_the_newest(tmp_path):
    found = api.explore(game="hero", out=tmp_path / "hero.demo", total_frames=2e5, shorten=False)
    stage, *_ = found.game_config["search"]["fields"]
    (demo,) = found.demos.values()
    assert stage["role"] == "stage"
    assert demo.emulator_at(demo.frames).ram()[LEVEL] >= 1
