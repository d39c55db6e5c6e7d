"""Starting and stopping under MPICH and Open MPI, and in what Slurm sets up."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from support import (
    TINY,
    background,
    command,
    eventually,
    finish,
    latest,
    metrics,
    refusal,
    run,
    updates,
)

JOIN = "from montezuma_backward.runtime.mpi import World; print(World.join().size)"
NO_LIBRARY = {"MPI4PY_LIBMPI": "absent.so"}


@pytest.fixture
def mpirun(monkeypatch):
    """Open MPI's: the one in the folder that OPEN_MPI names, or else Debian's."""
    if prefix := os.environ.get("OPEN_MPI"):
        program, library = Path(prefix, "bin", "mpirun"), Path(prefix, "lib", "libmpi.so.40")
    elif not (program := shutil.which("mpirun.openmpi")):
        pytest.skip("needs Debian's openmpi-bin, or OPEN_MPI set to an installation's folder")
    else:
        library = "libmpi.so.40"
    monkeypatch.setenv("MPI4PY_LIBMPI", str(library))
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"):
        monkeypatch.setenv(name, "1")
    return [program, "--oversubscribe"]


@pytest.mark.parametrize(
    "variables",
    [
        {"PMIX_RANK": "0", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"},
        {"PMI_RANK": "0", "PMI_SIZE": "1"},
        {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"},  # a batch script
        {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"},  # a shell
    ],
)
def test_one_task_needs_no_mpi_library(variables):
    assert (
        finish([sys.executable, "-c", JOIN], env=os.environ | variables | NO_LIBRARY).stdout
        == "1\n"
    )


def test_tasks_that_cannot_find_each_other_are_refused():
    variables = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
    done = finish([sys.executable, "-c", JOIN], succeeds=False, env=os.environ | variables)
    assert "started 2 ranks" in done.stderr and "--mpi=pmi2" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["train", "evaluate", "explore", "record", "demo", "report"])
def test_help_is_shown_once(name):
    assert run(name, "--help", ranks=2).count("Examples:") == 1


def test_a_mistake_in_flags_is_shown_once():
    done = finish(command("demo", "info", ranks=2), succeeds=False)
    assert (done.stderr.count("usage:"), done.returncode) == (1, 2)


def test_the_time_for_a_stop_must_be_a_number(monkeypatch, tmp_path):
    monkeypatch.setenv("MONTEZUMA_BACKWARD_STOP_SECONDS", "soon")
    assert "whole number of seconds" in refusal("train", cwd=tmp_path)


def test_pips_mpich_under_open_mpi_is_refused_with_the_cure(mpirun, monkeypatch):
    monkeypatch.delenv("MPI4PY_LIBMPI")
    done = finish([*mpirun, "-n", "2", *command("demo", "info", "pong")], succeeds=False)
    assert done.stderr.count("set MPI4PY_LIBMPI=libmpi.so.40") == 1


@pytest.mark.parametrize(("binding", "warns"), [("core", True), ("none", False)])
def test_cores_that_open_mpi_leaves_idle_are_named(mpirun, binding, warns):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    done = finish([*mpirun, "-n", "1", "--bind-to", binding, sys.executable, "-c", JOIN])
    assert ("give mpirun --bind-to none" in done.stderr) == warns


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1], ids=["TERM", "USR1"])
def test_a_signal_to_open_mpi_loses_no_finished_update(mpirun, tmp_path, number):
    # The sixth update outlasts the time between Open MPI's SIGTERM and its SIGKILL.
    code = """
import itertools, runpy, time
from montezuma_backward import ResetManager

calls, update = itertools.count(1), ResetManager.update
ResetManager.update = lambda *given: (time.sleep(4 * (next(calls) == 6)), update(*given))
runpy.run_module("montezuma_backward.train", run_name="__main__")
"""
    argv = [*mpirun, "-n", "2", sys.executable, "-c", code, *TINY, f"run_dir={tmp_path}"]
    with background(argv) as job:
        eventually(lambda: updates(tmp_path) == 5)
        time.sleep(0.5)
        job.send_signal(number)
        output, _ = job.communicate(timeout=60)
    frames = latest(tmp_path)["frames"]
    assert frames == metrics(tmp_path)[-1]["frames"] == 512 * (6 if number == signal.SIGUSR1 else 5)
    assert f"To resume, give run_dir={tmp_path}" in output
    assert ("Stopped and saved" in output) == (number == signal.SIGUSR1)
    run("train", f"run_dir={tmp_path}", f"total_frames={frames + 1}")
    assert metrics(tmp_path)[-1]["frames"] == frames + 256
