"""That the benchmark measures and reports. Its figures are for an idle machine, not for tests."""

import json
import sys
from contextlib import closing

import psutil
import pytest
from support import ROOT, TINY, eventually, finish

from benchmarks import stepping
from benchmarks.commands import CHECKOUT, Training, delayed_first_room

SCRIPT = [sys.executable, ROOT / "scripts" / "benchmark.py"]


@pytest.mark.slow
def test_the_profile_charges_time_to_the_part_that_spends_it():
    """No real part takes 20 ms a frame, and none can take less than nothing."""
    code = """
import json, time
from benchmarks.phases import microseconds_per_frame
from montezuma_backward.algorithms.ppo import PPO
update = PPO.update
PPO.update = lambda *arguments: time.sleep(256 * 0.02) or update(*arguments)
print(json.dumps(microseconds_per_frame(0.01, vector={"total_envs": 4})))
"""
    parts = json.loads(finish([sys.executable, "-c", code], cwd=ROOT).stdout)
    assert parts.pop("PPO updates") >= 20_000
    assert len(parts) == 5
    assert all(0 < spent < 20_000 for spent in parts.values())


@pytest.mark.slow
def test_a_run_takes_turns_and_stands_still_between_them():
    with closing(Training(CHECKOUT, None, TINY)) as job:
        assert job.speed(0.1) > 0
        eventually(lambda: job._process.status() == psutil.STATUS_STOPPED)
        assert job.speed(0.1) > 0
        assert 0.1 < job.gigabytes() < 2


def test_the_stepping_contenders_run(monkeypatch):
    monkeypatch.setattr(stepping, "ENVS", 4)
    for contender in (stepping.bare, stepping.ours, stepping.atari_vector_env):
        assert contender(0.05, 1) > 0


def test_the_demo_that_stands_in_for_a_long_one_replays():
    demo = delayed_first_room(760).verify()
    assert (demo.frames >= 760, demo.score) == (True, 400)


def test_a_missing_long_demo_is_named_before_anything_is_timed():
    done = finish([*SCRIPT, "envs", "scaling", "--cores=1"], succeeds=False)
    assert (done.stdout, "--long-demo" in done.stderr.splitlines()[-1]) == ("", True)
