import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KEYS, TINY, metrics, run

from montezuma_backward import api
from montezuma_backward.algorithms.schedules import ScheduleClock, linear_schedule

SHARES = st.floats(0, 1)


def test_a_schedule_is_a_straight_line_that_stays_at_its_end():
    shares = [linear_schedule(0.2, progress) for progress in (0, 0.25, 1, 3)]
    assert shares == pytest.approx([1, 0.8, 0.2, 0.2])


@given(SHARES, st.floats(0, 0.999), SHARES)
def test_a_new_budget_never_turns_the_clock_back_and_ends_it_on_time(progress, spent, more):
    clock = ScheduleClock(progress, spent)
    assert clock.progress_at(spent) == progress <= clock.progress_at(spent + more) <= 1
    assert clock.progress_at(1) == pytest.approx(1)


def test_the_learning_rate_falls_and_the_printed_command_does_not_lift_it(tmp_path):
    keys = ("total_frames=1024", "ppo.final_learning_rate_share=0.2", f"run_dir={tmp_path}")
    train_on = shlex.split(run("train", *TINY, *keys).splitlines()[-1])[3:]
    assert "goes on from 0.0002, 0.20 of its first" in run("train", *train_on)
    rates = [1000 * row["learning_rate"] for row in metrics(tmp_path)]
    assert rates == pytest.approx([1, 0.8, 0.6, 0.4, 0.2, 0.2, 0.2, 0.2])


def test_what_is_left_of_a_schedule_is_spread_over_a_larger_budget(tmp_path):
    def stop(row):
        if row["update"] == 2:
            raise api.Stop

    ppo = {"final_learning_rate_share": 0}
    api.train(**KEYS, run_dir=tmp_path, total_frames=1024, ppo=ppo, callbacks=[stop])
    rows = api.train(run_dir=tmp_path, total_frames=1536).metrics
    rates = [1000 * row["learning_rate"] for row in rows]
    assert rates == pytest.approx([1, 0.75, 0.5, 0.375, 0.25, 0.125])


@pytest.mark.parametrize(
    "weighted", [{"ppo.entropy_weight": 1}, {"imitation.weight": 1}], ids=["entropy", "imitation"]
)
@pytest.mark.slow
def test_a_weight_that_has_fallen_to_0_acts_as_one_that_is_0(tmp_path, weighted):
    fading = {"ppo.final_entropy_share": 0, "imitation.final_share": 0}
    later = []
    for name, keys in {
        "faded": {},
        "zero": dict.fromkeys(weighted, 0),
        "kept": dict.fromkeys(fading, 1),
    }.items():
        api.train(**KEYS, **weighted, **fading, run_dir=tmp_path / name, total_frames=256)
        later.append(api.train(run_dir=tmp_path / name, total_frames=512, **keys).metrics[-1])
    faded, zero, kept = (row["grad_norm"] for row in later)
    assert faded == zero != kept
