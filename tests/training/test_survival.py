"""What befalls a long run: signals, deaths, hangs, full disks and damage."""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import torch
from support import (
    TINY,
    command,
    finish,
    latest,
    metrics,
    python,
    read_arguments,
    refusal,
    run,
    updates,
)

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.runner import train


class Job:
    """An open-ended run in the background."""

    def __init__(self, folder, arguments, ranks):
        self.folder = folder
        argv = command("train", *TINY, f"run_dir={folder}", *arguments, ranks=ranks)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(argv, text=True, **pipes)
        self.family = []

    def updates(self):
        return updates(self.folder)

    def wait_for_updates(self, more=2):
        count, deadline = self.updates() + more, time.monotonic() + 120
        while self.updates() < count:
            assert self.process.poll() is None, self.process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.05)
        self.family += psutil.Process(self.process.pid).children(recursive=True)

    def running(self, module):
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * (f"montezuma_backward.{module}" in " ".join(process.cmdline()))
        return found

    def output_at_the_end(self):
        output, _ = self.process.communicate(timeout=60)
        _, alive = psutil.wait_procs(self.family, timeout=10)
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
        return output


@pytest.fixture
def start(tmp_path):
    jobs = []

    def start(*arguments, ranks=None):
        jobs.append(Job(tmp_path, arguments, ranks))
        jobs[-1].wait_for_updates()
        return jobs[-1]

    yield start
    for job in jobs:
        for process in (job.process, *job.family):
            with suppress(psutil.Error):
                process.kill()


def in_own_mounts(size, folder, script):
    """The command that runs `script` with a file system of `size` at `folder`."""
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("this machine allows no mount namespaces")
    mount = shlex.join(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", str(folder)])
    return ["unshare", "-rm", "bash", "-c", f"{mount} && {script}"]


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGINT, None), (signal.SIGTERM, 2), (signal.SIGUSR1, 2)]
)
def test_a_signal_saves_and_says_how_to_go_on(start, tmp_path, number, ranks):
    job = start("vector.workers=1", ranks=ranks)
    mapped = {m.path for rank in job.running("train") for m in rank.memory_maps()}
    for worker in job.running("runtime.workers"):
        worker.send_signal(number)
    job.process.send_signal(number)
    output = job.output_at_the_end()
    assert output.count("Stopped and saved") == output.count(f"train run_dir={tmp_path}") == 1
    assert latest(tmp_path)["frames"] == metrics(tmp_path)[-1]["frames"]
    assert not any(Path(path).exists() for path in mapped if path.startswith("/dev/shm"))


def test_a_signal_does_not_wait_for_a_stuck_update(start, tmp_path):
    job = start("vector.workers=1", "checkpoint_minutes=1e-9")
    job.running("runtime.workers")[0].suspend()
    job.process.terminate()
    assert "Stopped and saved" in job.output_at_the_end()
    assert latest(tmp_path)["frames"] == metrics(tmp_path)[-1]["frames"]


def test_a_folder_takes_one_job_and_a_killed_one_leaves_it_resumable(start, tmp_path):
    job = start("vector.workers=1", "checkpoint_minutes=1e-9")
    assert "Another job" in refusal("train", f"run_dir={tmp_path}")
    while True:  # catch it in the middle of a save
        job.process.send_signal(signal.SIGSTOP)
        os.waitpid(job.process.pid, os.WUNTRACED)
        if any(tmp_path.glob("checkpoints/.*.partial")):
            break
        job.process.send_signal(signal.SIGCONT)
        time.sleep(0.003)
    job.process.kill()
    job.output_at_the_end()
    frames = latest(tmp_path)["frames"]
    assert frames > 0
    run("train", f"run_dir={tmp_path}", f"total_frames={frames + 1}")
    assert [row["frames"] for row in metrics(tmp_path)] == list(range(256, frames + 257, 256))
    kept = {path.name for path in tmp_path.glob("checkpoints/*")} - {"latest.pt", "best.pt"}
    assert kept == {f"frames-{frames + later:014}.pt" for later in (-256, 0, 256)}


def test_a_job_that_read_the_folder_before_another_trained_in_it_is_refused(copy):
    late = read_arguments([f"run_dir={copy}"])
    train(*read_arguments([f"run_dir={copy}", "total_frames=2100"]), World())
    with pytest.raises(UserError, match="has just trained"):
        train(*late, World())
    assert len(metrics(copy)) == 9


def test_fault_11_lost_workers_are_replaced_until_too_many_end_the_run(start, tmp_path):
    job = start("vector.workers=1", "health.worker_seconds=10", "health.worker_deaths=2", ranks=2)
    for harm in (psutil.Process.kill, psutil.Process.suspend):
        harm(job.running("runtime.workers")[-1])
        job.wait_for_updates(3)
    job.running("runtime.workers")[-1].kill()
    output = job.output_at_the_end()
    assert job.process.returncode == 1
    assert "exit code -9. Its 2 episodes are dropped" in output
    assert "hung for 10 s. Its 2 episodes are dropped" in output
    assert output.count("Error: Workers were lost 3 times") == 1
    assert latest(tmp_path)["frames"] == metrics(tmp_path)[-1]["frames"]


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "has not answered")]
)
def test_a_rank_that_dies_or_freezes_ends_the_job(start, number, cause):
    job = start("vector.workers=1", "health.rank_seconds=8", ranks=2)
    job.running("train")[-1].send_signal(number)
    assert cause in job.output_at_the_end()
    assert job.process.returncode != 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("1 / 0", "ZeroDivisionError"), ("time.sleep(999)", "Rank 1 on .* has made no progress")],
)
def test_a_rank_that_raises_or_hangs_ends_the_job(tmp_path, fault, cause):
    code = f"""
import os, runpy, time
from montezuma_backward import ResetManager
if os.environ["PMI_RANK"] == "1":
    ResetManager.update = lambda *_: {fault}
runpy.run_module("montezuma_backward.train", run_name="__main__")
"""
    argv = [*python(2), "-c", code, *TINY, f"run_dir={tmp_path}", "health.rank_seconds=8"]
    assert re.search(cause, finish(argv, succeeds=False).stderr)


def test_a_full_disk_is_named_and_spares_earlier_checkpoints(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    train = command("train", *TINY, f"run_dir={disk}", "checkpoint_minutes=1e-9", ranks=2)
    script = f"! {shlex.join(train)} && cp -r {disk} {tmp_path / 'kept'}"
    (line,) = finish(in_own_mounts("14m", disk, script)).stderr.splitlines()
    assert line.startswith(f"Error: Cannot use {disk}") and "No space left" in line
    frames = [Checkpoint.load(path).frames for path in tmp_path.glob("kept/checkpoints/*")]
    assert len(frames) >= 4 and max(frames) > 0


def test_a_small_dev_shm_is_named_and_one_process_needs_none(tmp_path):
    arguments = (*TINY, "vector.workers=1", f"run_dir={tmp_path}", "total_frames=1")
    ranks, alone = (shlex.join(command("train", *arguments, ranks=n)) for n in (2, None))
    done = finish(in_own_mounts("4k", "/dev/shm", f"! {ranks} && {alone}"))
    assert done.stderr.count("/dev/shm has 0 MiB free") == 1
    assert "budget is spent" in done.stdout


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    train = shlex.join(command("train", *TINY, f"run_dir={tmp_path / 'run'}"))
    done = finish(in_own_mounts("1m,ro", tmp_path, train), succeeds=False)
    assert "Read-only file system. Use a folder that you can write to." in done.stderr
    assert "Traceback" not in done.stderr


def test_a_loss_that_is_not_finite_overwrites_nothing(short_run, copy):
    arguments = ("total_frames=1e5", "checkpoint_minutes=1e-9", "ppo.learning_rate=1e37")
    done = finish(command("train", f"run_dir={copy}", *arguments, ranks=2), succeeds=False)
    assert done.stderr.count("Error: The loss or its gradient is no longer finite") == 1
    for path in (copy, copy / "checkpoints" / "latest.pt"):
        torch.testing.assert_close(Checkpoint.load(path).weights, latest(short_run)["weights"])


def test_a_damaged_checkpoint_gives_way_to_the_one_before(copy, capsys):
    often = [f"run_dir={copy}", "checkpoint_minutes=1e-9"]
    train(*read_arguments([*often, "total_frames=2560"]), World())
    for name in ("latest.pt", f"frames-{2560:014}.pt"):
        content = bytearray((copy / "checkpoints" / name).read_bytes())
        content[len(content) // 2] ^= 1
        (copy / "checkpoints" / name).write_bytes(content)
    train(*read_arguments([*often, "total_frames=2800"]), World())
    assert f"Resuming from frames-{2304:014}.pt" in capsys.readouterr().err
    assert [row["frames"] for row in metrics(copy)] == list(range(256, 2817, 256))
    for path in copy.glob("checkpoints/*"):
        path.write_bytes(b"")
    with pytest.raises(UserError, match="Every checkpoint"):
        read_arguments(often)


def test_a_stuck_starting_point_is_explained(tmp_path, capsys):
    stuck = ("starting_point=100", "curriculum.min_episodes=9999", "curriculum.later_start_share=0")
    arguments = [*TINY, *stuck, "health.stall_frames=3000", "total_frames=8000"]
    train(*read_arguments([*arguments, f"run_dir={tmp_path}"]), World())
    warning = r"stuck at frame 100 for .* are (life_lost|fell_behind), most often at frames .* Try"
    assert re.search(warning, capsys.readouterr().err)
