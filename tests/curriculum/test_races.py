"""Skiing, where every reward is negative."""

import pytest
from support import TINY

from montezuma_backward import Demo, ReplayResetEnv, api
from montezuma_backward.envs.atari import AtariSteps

NOOP, LEFT = 0, 2


@pytest.fixture(scope="module")
def descent():
    return Demo.from_actions("skiing", [NOOP] * 2112)


@pytest.mark.parametrize(
    ("action", "ending"), [(NOOP, (True, "game_over", True)), (LEFT, (False, "time_limit", False))]
)
def test_only_a_finish_succeeds_and_stopping_short_spares_no_cost(descent, action, ending):
    env = ReplayResetEnv(AtariSteps("skiing"), descent)
    _, info = env.reset(options={"start_frame": 1600})
    while "record" not in info:
        _, _, terminated, _, info = env.step(action)
    assert (info["record"].success, info["record"].reason, terminated) == ending
    assert (info["record"].score == descent.score == -9013) == info["record"].success


@pytest.mark.parametrize("preset", ["backward", pytest.param("guided", marks=pytest.mark.slow)])
def test_it_trains(descent, tmp_path, preset):
    descent.save(demo := tmp_path / "skiing.demo")
    keys = dict(key.split("=") for key in TINY) | {"imitation.first_batches": 0}
    result = api.train(
        **keys | {"total_frames": 4000}, demo=demo, preset=preset, run_dir=tmp_path / "run"
    )
    assert sum(row["successes"] for row in result.metrics) > 0
    assert not [warning for warning in descent.warnings if "cannot be trained" in warning]


def test_the_search_gives_a_finish_no_worse_than_straight_down(tmp_path):
    result = api.explore(game="skiing", out=tmp_path / "a.demo", total_frames=3000, processes=1)
    (demo,) = result.demos.values()
    assert demo.score >= -9013 and demo.emulator_at(demo.frames).game_over()
