"""An evaluation that is stopped or killed keeps its episodes."""

import json
import os
import signal

import pytest
from support import AGENT, background, command, eventually, kill_with_children, python, run

from montezuma_backward import api
from montezuma_backward.evaluation import run as evaluation

KEYS = {"checkpoint": AGENT, "episodes": 5, "stop_at_score": 100, "processes": 1, "video": False}


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """Evaluates until Ctrl-C, which comes after that many episodes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(evaluation, "_BATCH_EPISODES", 1)

    def stopped(after, **keys):
        def count(row):
            rows.append(row)
            if len(rows) == after:
                os.kill(os.getpid(), signal.SIGINT)

        rows, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            api.evaluate(**KEYS | keys, callbacks=[count])
        signal.signal(signal.SIGINT, before)

    return stopped


def test_the_same_call_finds_its_folder_and_gives_the_same_results(stopped, tmp_path, capsys):
    both = {"protocol": ["sticky", "noops"], "episodes": 4}
    stopped(5, **both)
    (journal,) = tmp_path.glob("evaluations/*/unfinished-*")
    kept = journal.read_text().count("\n")
    assert 5 <= kept < 8
    with journal.open("a") as file:
        file.write("\n[1, 2, 10")
    capsys.readouterr()
    rows = []
    resumed = api.evaluate(**KEYS | both, callbacks=[rows.append])
    assert (capsys.readouterr().out.count("Episode "), len(rows)) == (8 - kept, 8)
    assert resumed.out.resolve() == journal.parent and not journal.exists()
    assert resumed == api.evaluate(**KEYS | both)


@pytest.mark.parametrize("change", [{"seed": 1}, {"checkpoint": "montezuma"}])
def test_other_settings_or_weights_take_over_no_episode(stopped, tmp_path, capsys, change):
    keys = {"out": tmp_path, "episodes": 2, "max_episode_frames": 40}
    stopped(1, **keys)
    capsys.readouterr()
    api.evaluate(**KEYS | keys | change)
    assert capsys.readouterr().out.count("Episode ") == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGTERM, None), (signal.SIGINT, 2), (signal.SIGKILL, None)]
)
def test_a_signal_keeps_the_episodes_that_had_ended(tmp_path, number, ranks):
    keys = (f"checkpoint={AGENT}", "stop_at_score=100", f"out={tmp_path}")
    code = """
import runpy
from montezuma_backward.evaluation import run

run._BATCH_EPISODES = 1  # fewer emulators to start
runpy.run_module("montezuma_backward.evaluate", run_name="__main__")
"""
    argv = [*python(ranks), "-c", code, *keys, "episodes=9999", f"processes={1 if ranks else 2}"]
    with background(argv) as job:
        journal = eventually(lambda: next(tmp_path.glob("unfinished-*"), None))
        eventually(journal.read_text)
        kill_with_children(job) if number == signal.SIGKILL else job.send_signal(number)
        output, _ = job.communicate(timeout=60)
    assert job.returncode and "Traceback" not in output
    kept = {row[1]: row[3] for row in map(json.loads, journal.read_text().splitlines()[1:])}
    assert output.count(f"Stopped with {len(kept)} of 9,999") == (number != signal.SIGKILL)

    count = max(kept) + 2
    output = run("evaluate", *keys, f"episodes={count}", "processes=1")
    assert output.count("Episode ") == count - len(kept)
    frames = json.loads((tmp_path / "results.json").read_text())["frames"]
    assert {number: frames[number] for number in kept} == kept
    assert {path.name for path in tmp_path.iterdir()} == {"episode.mp4", "results.json"}


@pytest.mark.slow
def test_a_signal_does_not_wait_for_the_episode_in_the_window(desktop, tmp_path):
    argv = command("evaluate", f"checkpoint={AGENT}", "window=true", f"out={tmp_path}")
    with background(argv, env=desktop) as job:
        eventually(lambda: any(tmp_path.glob(".*.partial")))
        job.terminate()
        assert "Stopped with 0 of 100" in job.communicate(timeout=20)[0]
