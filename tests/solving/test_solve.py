"""`solve`, as users run it."""

import json
import shutil
import signal
from itertools import pairwise

import pytest
import yaml
from support import (
    FIXTURES,
    KEYS,
    TINY,
    background,
    command,
    eventually,
    kill_with_children,
    metrics,
    refusal,
    run,
    updates,
)

from montezuma_backward import Demo, api, load_agent
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.solving import schedule

SMALL = {"processes": 1, "imitation.first_batches": 5, "evaluation.episodes": 1}
ARGUMENTS = [*TINY, *(f"{key}={value}" for key, value in SMALL.items())]


@pytest.mark.slow
@pytest.mark.parametrize("along_route", [True, False])
def test_rounds_add_up_to_one_run(tmp_path, monkeypatch, along_route):
    monkeypatch.setattr(schedule, "next_plan", lambda *_: schedule.Plan("on", along_route))
    monkeypatch.setattr(schedule, "has_new_ground", lambda *_: False)
    monkeypatch.setattr(schedule, "_MIN_ROUND_FRAMES", 40_000)
    monkeypatch.setattr(schedule, "_ROUND_ENDS", (0.6,))
    rows, keys = [], KEYS | SMALL | {"evaluation.share": 0.2, "shorten": False}
    keys |= {"vector": {"envs_per_rank": 16, "workers": 0}, "ppo.epochs": 1, "ppo.minibatches": 1}
    result = api.solve(
        game="seaquest", run_dir=tmp_path, total_frames=1e5, callbacks=[rows.append], **keys
    )
    assert result.ending == "budget"
    assert 99_000 <= result.frames < 105_000
    assert all(a["frames"] < b["frames"] for a, b in pairwise(rows))
    trained = [row for row in rows if row.pop("stage") == "training"]
    assert {row["round"] for row in trained} == {1, 2}
    assert [row["frames"] for row in metrics(tmp_path)] == [row["frames"] for row in trained]
    assert [row["update"] for row in trained] == list(range(1, len(trained) + 1))

    # The agent is the last round's best, and owns up to every frame before it.
    agent, own = (Checkpoint.load(path) for path in (tmp_path, tmp_path / "rounds" / "2"))
    assert agent.config.init_from.endswith("rounds/1/checkpoints/best.pt")
    assert agent.config.preset == ("solve_route" if along_route else "solve_reward")
    spare_life_keys = (agent.config.reward.stall, agent.config.tracking.next_life_share)
    assert [value > 0 for value in spare_life_keys] == [along_route] * 2
    assert agent.frames >= 60_000 + own.frames
    assert Demo.load(tmp_path / "demos" / "0.demo").verify().score == result.demo_score
    found = yaml.safe_load((tmp_path / "configs" / "game" / "seaquest.yaml").read_text())
    assert {70, 97} <= {field["address"] for field in found["tracking"]["fields"]}
    run("report", tmp_path, "--out", tmp_path / "report.html", "--episodes", "0")
    keys = {"config_dir": tmp_path / "configs", "out": tmp_path / "a.demo", "processes": 1}
    again = api.explore(game="seaquest", total_frames=1e4, shorten=False, **keys)
    assert again.config.search.cells == "ram"


@pytest.mark.slow
def test_ranks_resume_after_a_kill_and_a_signal_and_always_hold_an_agent(tmp_path):
    argv = command("solve", "game=seaquest", f"run_dir={tmp_path}", *ARGUMENTS, ranks=2)
    with background([*argv, "total_frames=1e5"]) as job:
        assert "Solving seaquest" in job.stdout.readline()
        assert "searching" in job.stdout.readline()
        kill_with_children(job)
    assert load_agent(tmp_path).game == "seaquest"
    with background(argv) as job:
        eventually(lambda: updates(tmp_path) > 1)
        job.send_signal(signal.SIGUSR1)
        output, _ = job.communicate()
    assert job.returncode == 0
    assert output.count("Resuming") == output.count("Stopped and saved") == 1
    before = metrics(tmp_path)
    run("solve", f"run_dir={tmp_path}", f"total_frames={before[-1]['frames'] + 2000}")
    after = metrics(tmp_path)
    assert after[: len(before)] == before
    assert len(after) > len(before)


def test_a_game_with_no_reward_in_reach_says_so(tmp_path):
    output = run("solve", "game=pitfall", f"run_dir={tmp_path}", "total_frames=1", *ARGUMENTS)
    assert "no demo yet" in output
    assert Checkpoint.load(tmp_path).frames == 0
    run("report", tmp_path, "--out", tmp_path / "report.html")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(FIXTURES / "solve-1", tmp_path / "run")


def test_a_folder_of_version_1_resumes(released):
    before = metrics(released)
    run("solve", f"run_dir={released}", f"total_frames={before[-1]['frames'] + 1500}")
    assert metrics(released)[-1]["frames"] > before[-1]["frames"]


def test_a_folder_alone_imports_nothing_and_keeps_its_game(released):
    assert "game=seaquest, which cannot" in refusal("solve", f"run_dir={released}", "game=pong")
    state = json.loads((released / "solve.json").read_text())
    state["train_keys"]["loggers"] = ["some_module:Logger"]
    (released / "solve.json").write_text(json.dumps(state))
    assert "name it again with loggers=" in refusal("solve", f"run_dir={released}")
    (released / "solve.json").write_text("{")
    assert "is damaged" in refusal("solve", f"run_dir={released}")


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("game=ventur", "Did you mean venture"),
        ("preset=paper", "does not take preset="),
        ("ppo.clip=-1", "ppo.clip=-1"),
        ("search.rollout_frames=0", "search.rollout_frames=0"),
        ("total_frames=0", "total_frames=0"),
        ("demo=missing.demo", "missing.demo"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, argument, message):
    assert message in refusal("solve", argument, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
