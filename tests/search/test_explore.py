"""`explore`, as users run it."""

import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest
from support import FIRST_ROOM, TINY, command, metrics, refusal, run

from montezuma_backward import Demo

pytestmark = pytest.mark.slow

QUICK = ("game=ms_pacman", "search.cells=screen", "search.rollout_frames=100")


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    out = tmp_path_factory.mktemp("found") / "a démo.demo"
    run("explore", *QUICK, f"out={out}", "total_frames=3e4", "processes=1", "demos=2")
    return out


def test_screen_cells_give_different_clean_demos_that_train_accepts(found, tmp_path):
    first, second = (Demo.load(found.with_stem(s)).verify() for s in ("a démo", "a démo-2"))
    assert first.score >= second.score > 0
    assert first.digest != second.digest
    assert first.rewards[-4:].any()
    assert len(set(first.lives)) == 1
    assert (first.actions.reshape(-1, 4) == first.actions[::4, None]).all()
    run("train", *TINY, f"demo={found}", f"run_dir={tmp_path}", "total_frames=500")
    assert metrics(tmp_path)[-1]["frames"] >= 500


def test_ranks_workers_and_a_resume_change_nothing(found, tmp_path):
    arguments = (*QUICK, f"out={tmp_path / 'b.demo'}")
    run("explore", *arguments, "total_frames=2.5e4", "processes=2", ranks=2)
    output = run("explore", *arguments, "total_frames=3e4", ranks=3)
    assert output.count("Resuming") == output.count("Wrote") == 1
    assert Demo.load(tmp_path / "b.demo").digest == Demo.load(found).digest


def test_it_goes_on_from_a_demo_that_ends_between_steps(first_room, tmp_path):
    first_room.until_frame(661).save(tmp_path / "near.demo")
    output = run("explore", "from_demo=near.demo", "stop_at_score=400", cwd=tmp_path)
    demo = Demo.load(tmp_path / "montezuma_revenge.demo").verify()
    assert "goal is reached" in output
    assert (demo.score, demo.frames % 4) == (400, 0)
    assert np.array_equal(demo.actions[:661], first_room.actions[:661])
    assert "scripted" in demo.origin


def test_a_signal_saves_and_a_second_job_is_refused(tmp_path):
    arguments = (*QUICK, f"out={tmp_path / 'a.demo'}", "max_minutes=5", "processes=2")
    with subprocess.Popen(command("explore", *arguments), stdout=subprocess.PIPE, text=True) as job:
        try:
            assert "Searching" in job.stdout.readline()
            assert "frames/s" in job.stdout.readline()
            workers = psutil.Process(job.pid).children()
            assert "Another job" in refusal("explore", *arguments)
        finally:
            job.send_signal(signal.SIGINT)
        assert "Stopped and saved" in job.stdout.read()
    assert job.returncode == 0
    assert len(workers) == len(psutil.wait_procs(workers, 10)[0]) == 1
    assert (tmp_path / "a.demo.search").exists()


def test_it_replaces_no_demo_but_its_own(found, tmp_path):
    out = shutil.copy(FIRST_ROOM, tmp_path / "a.demo")
    assert "did not write it" in refusal("explore", *QUICK, f"out={out}")
    shutil.copy(f"{found}.search", f"{out}.search")
    assert "did not write it" in refusal("explore", *QUICK, f"out={out}")
    assert "another search.screen_width" in refusal(
        "explore", *QUICK, f"out={out}", "search.screen_width=5"
    )
    ram = ("search.cells=ram", "search.fields=[{name:x,address:1}]")
    assert "another search.cells" in refusal("explore", *QUICK, f"out={out}", *ram)
    assert out.read_bytes() == FIRST_ROOM.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["total_frames=1"], "no new reward"),
        (["search.actions=[jump]"], "no action JUMP"),
        (["game=breakout", "search.cells=ram"], "needs search.fields"),
        (["game=breakout", "stop_at_stage=1"], "role stage"),
        (["game=breakout", "search.by_score=false"], "by_score=false needs"),
        (["stop_at_score=100", "search.by_score=false"], "stop_at_score= cannot"),
        (["search.fields=[{name:x,address:128}]"], "address=128"),
        ([f"from_demo={FIRST_ROOM}", "stop_at_score=100"], "begin at its goal"),
        (["out=."], "is a folder"),
    ],
)
def test_a_mistake_is_named_once(tmp_path, arguments, message):
    assert message in refusal("explore", *arguments, ranks=2, cwd=tmp_path)
    assert not list(tmp_path.glob("*.demo"))
