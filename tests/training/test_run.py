"""`train`, as users run it."""

import json
import os
import pty
import shutil
import subprocess
import time
from contextlib import suppress

import av
import pytest
import torch
import yaml
from support import (
    FIRST_ROOM,
    ROOT,
    TINY,
    command,
    finish,
    latest,
    metrics,
    published_demo,
    python,
    refusal,
    run,
    timeless,
)

from montezuma_backward import Demo


def test_a_run_folder_holds_what_the_interface_promises(short_run):
    rows = metrics(short_run)
    assert [row["frames"] for row in rows] == list(range(256, 2049, 256))
    assert {"seconds", "starting_point", "success_rate", "world_size"} <= set(rows[0])
    config = yaml.safe_load((short_run / "config.yaml").read_text())
    assert (config["game"], config["total_frames"]) == ("montezuma_revenge", 2000)
    for name in ("latest.pt", "best.pt"):
        assert (
            torch.load(short_run / "checkpoints" / name, weights_only=True)["format_version"] == 3
        )


@pytest.mark.slow
def test_eight_ranks_make_one_folder_and_one_display(tmp_path):
    smaller = ("vector.envs_per_rank=1", "total_frames=2e3")
    output = run("train", "game=montezuma", *smaller, ranks=8, cwd=tmp_path)
    (folder,) = (tmp_path / "runs").iterdir()
    assert output.count("Training montezuma_revenge") == output.count("To train on") == 1
    assert {row["world_size"] for row in metrics(folder)} == {8}
    assert len(latest(folder)["trainer"]["random_states"]) == 8


@pytest.mark.slow
def test_one_process_trains_with_no_mpi_library(tmp_path):
    environment = os.environ | {"MPI4PY_LIBMPI": str(tmp_path / "absent.so")}
    arguments = (*TINY, f"run_dir={tmp_path / 'run'}", "total_frames=1")
    assert "budget is spent" in run("train", *arguments, env=environment)
    assert "no MPI library" in refusal("train", *arguments, ranks=2, env=environment)


@pytest.mark.slow
def test_a_launcher_of_another_mpi_is_refused():
    environment = os.environ | {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "0"}
    assert "started 4 ranks" in refusal("train", env=environment)


def test_a_seed_repeats_with_any_number_of_workers(short_run, tmp_path):
    run("train", *TINY, "vector.workers=1", f"run_dir={tmp_path}", "total_frames=2e3")
    assert timeless(metrics(tmp_path)) == timeless(metrics(short_run))
    torch.testing.assert_close(
        latest(tmp_path)["weights"], latest(short_run)["weights"], atol=0, rtol=0
    )


def test_fault_10_resuming_restores_everything(short_run, copy):
    # The budget is already spent, so this only loads and saves.
    assert "Resuming" in run("train", f"run_dir={copy}")
    before, after = latest(short_run), latest(copy)
    assert after["config"]["run_dir"] == str(copy)
    assert before["trainer"]["optimizer"]["exp_avg"].any()
    assert after["trainer"].pop("curriculum") == before["trainer"].pop("curriculum")
    for key in ("weights", "trainer", "frames", "seconds"):
        torch.testing.assert_close(after[key], before[key], atol=0, rtol=0)


@pytest.mark.slow
def test_a_run_resumes_on_other_ranks_with_no_torn_or_repeated_rows(short_run, copy):
    with (copy / "metrics.jsonl").open("a") as file:
        file.write(json.dumps({"update": 9}) + '\n{"update": 1')
    run("train", f"run_dir={copy}", "total_frames=3000", "starting_point=300", ranks=2)
    rows = metrics(copy)
    assert rows[:8] == metrics(short_run)
    news = [(row["update"], row["frames"], row["starting_point"]) for row in rows[8:]]
    assert news == [(9, 2560, 300), (10, 3072, 300)]
    assert rows[8]["seconds"] > rows[7]["seconds"]
    assert torch.load(copy / "checkpoints" / "best.pt")["frames"] == 3072


def test_a_worse_agent_does_not_replace_the_best(short_run, copy):
    checkpoint = latest(copy)
    checkpoint["trainer"]["best"] = 0.5
    torch.save(checkpoint, copy / "checkpoints" / "latest.pt")
    run("train", f"run_dir={copy}", "total_frames=2100")
    assert latest(copy)["frames"] > torch.load(copy / "checkpoints" / "best.pt")["frames"] == 2048


@pytest.mark.slow
def test_with_no_budget_it_ends_at_mastery_and_shows_live_progress_on_a_terminal(tmp_path):
    # In Freeway, holding UP crosses the road: little enough to master in a test.
    Demo.from_actions("freeway", [1] * 400).until_score(1).save(tmp_path / "up.demo")
    argv = command(
        "train",
        "game=ALE/Freeway-v5",
        f"demo={tmp_path}",
        f"run_dir={tmp_path / 'run'}",
        *TINY,
        "curriculum.min_episodes=8",
        "curriculum.mastery_episodes=8",
        "curriculum.mastery_rate=0.5",
    )
    screen, terminal = pty.openpty()
    process = subprocess.Popen(argv, stdout=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown, deadline = b"", time.monotonic() + 200
    with suppress(OSError):  # how Linux says that the other end has closed
        while time.monotonic() < deadline and (more := os.read(screen, 65536)):
            shown += more
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    process.kill()
    assert process.wait() == 0
    for text in (b"\x1b[2K", b"frames/s", b"time left", b"has mastered", b".evaluate checkpoint="):
        assert text in shown
    assert metrics(tmp_path / "run")[-1]["starting_point"] == 0


@pytest.mark.slow
def test_the_paper_preset_runs(tmp_path):
    smaller = ("vector.envs_per_rank=2", "ppo.rollout_steps=8", "ppo.refresh_steps=4")
    run("train", "preset=paper", *smaller, "total_frames=100", f"run_dir={tmp_path}")
    shapes = {name: tuple(value.shape) for name, value in latest(tmp_path)["weights"].items()}
    assert shapes["encoder.convolutions.0.weight"] == (64, 12, 8, 8)
    assert shapes["memory.cell.weight_hh"] == (3 * 800, 800)
    assert shapes["logits.weight"] == (18, 1600)
    assert len(metrics(tmp_path)) == 2


@pytest.mark.slow
def test_a_2018_file_trains_as_it_is_and_episodes_are_filmed(tmp_path):
    demo = (f"demo={published_demo('Pong')}", "demo_until_score=1", "game=pong")
    options = ("total_frames=1e3", "video_every=1", "observation.scale_to_float=true")
    run("train", *TINY, *demo, *options, f"run_dir={tmp_path}")
    assert latest(tmp_path)["demo"]["score"] == 1
    with av.open(tmp_path / "videos" / "from-0-0.mp4") as video:
        assert next(video.decode(video=0)).width == 320


@pytest.mark.slow
def test_a_mistake_is_reported_once_however_many_ranks_there_are(tmp_path):
    Demo.from_actions("montezuma", [0] * 10).save(tmp_path / "idle.demo")
    line = refusal("train", "demo=idle.demo", ranks=2, cwd=tmp_path)
    assert "never gains a reward" in line
    assert "sed" in refusal("train", "sed=1", f"demo={FIRST_ROOM}", ranks=2, cwd=tmp_path)
    assert not (tmp_path / "runs").exists()


@pytest.mark.skipif(os.geteuid() or not shutil.which("ip"), reason="needs root and iproute2")
@pytest.mark.slow
def test_a_run_crosses_two_hosts(tmp_path):
    if subprocess.run(["unshare", "--net", "true"], check=False).returncode:
        pytest.skip("this machine allows no network namespaces")
    argv = command("train", *TINY, f"run_dir={tmp_path}", "total_frames=1")
    environment = os.environ | {"MPIRUN": python(ranks=4)[0]}
    output = finish(["bash", ROOT / "scripts" / "two_hosts.sh", *argv], env=environment).stdout
    assert metrics(tmp_path)[0]["world_size"] == 4
    gradient_bytes = 4 * latest(tmp_path)["trainer"]["optimizer"]["exp_avg"].numel()
    assert int(output.split()[-1]) > 4 * gradient_bytes
