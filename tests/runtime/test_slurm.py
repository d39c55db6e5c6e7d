"""`scripts/train.sbatch`, under a real Slurm of one node."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, TINY, finish, metrics

pytestmark = pytest.mark.slow

PRELUDE = f"""
set -eu
submit() {{
    sbatch --nodes=1 --ntasks-per-node=2 --cpus-per-task=1 --gpus-per-node=0 --output=log \
        "{ROOT}/scripts/train.sbatch" {" ".join(TINY)} "$@"
}}
await() {{ timeout 90 bash -c "until $1; do sleep 0.2; done" || {{ cat log && false; }}; }}
await_state() {{ await "scontrol show job 1 | grep -q JobState=$1"; }}
await_updates() {{ await 'grep -qs "update.: 2," runs/slurm-1/metrics.jsonl'; }}
"""
# The third update of the job's first attempt takes STALL seconds.
STALLING = """
import itertools, os, runpy, time
from montezuma_backward import ResetManager

seconds = 0 if "SLURM_RESTART_COUNT" in os.environ else int(os.environ["STALL"])
calls, update = itertools.count(1), ResetManager.update
ResetManager.update = lambda *given: (time.sleep(seconds * (next(calls) == 3)), update(*given))
runpy.run_module("montezuma_backward.train", run_name="__main__")
"""


@pytest.fixture
def slurm(tmp_path):
    """Runs a script beside Slurm, and gives the job's log."""
    if os.geteuid() or not all(
        map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged", "ip"))
    ):
        pytest.skip("needs root, Slurm, munge and iproute2")
    if subprocess.run(["unshare", "-npf", "--mount-proc", "true"], check=False).returncode:
        pytest.skip("this machine allows no namespaces")
    (tmp_path / "stalling.py").write_text(STALLING)
    (python := tmp_path / "python").write_text(
        '#!/bin/sh\n[ "$1" = -m ] && shift 2 && set -- stalling.py "$@"\n'
        f'exec "{sys.executable}" "$@"'
    )
    python.chmod(0o755)

    def slurm(script, **variables):
        argv = ["bash", ROOT / "scripts" / "one_node_slurm.sh", "bash", "-c", PRELUDE + script]
        finish(
            argv, cwd=tmp_path, env=os.environ | {"PYTHON": str(python), "STALL": "0"} | variables
        )
        return (tmp_path / "log").read_text()

    return slurm


def test_a_stop_may_take_long_and_the_job_is_queued_again(slurm, tmp_path):
    script = """
    submit
    await_updates
    sleep 1  # into the third update
    scancel --signal=USR1 1
    await_state PENDING
    """
    assert slurm(script, STALL="12").count("Stopped and saved after 1,536 frames") == 1
    assert {row["world_size"] for row in metrics(tmp_path / "runs" / "slurm-1")} == {2}


def test_under_pmix_a_stop_that_takes_too_long_is_queued_again_and_resumes(slurm, tmp_path):
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("needs Debian's openmpi-bin and libpmix-dev")
    script = """
    submit total_frames=2048 checkpoint_minutes=1e-9
    await_updates
    sleep 1  # for the checkpoint
    scancel --signal=USR1 1
    await_state COMPLETED
    """
    open_mpi = {"MPI4PY_LIBMPI": "libmpi.so.40"}
    log = slurm(script, STALL="999", MONTEZUMA_BACKWARD_STOP_SECONDS="2", **open_mpi)
    assert "Stopped and saved after 1,024 frames" in log
    assert log.count("Resuming") == log.count("The budget is spent") == 1
    rows = metrics(tmp_path / "runs" / "slurm-1")
    assert [row["frames"] for row in rows] == [512, 1024, 1536, 2048]


def test_tasks_with_no_pmi_are_refused_and_the_job_fails(slurm, tmp_path):
    log = slurm("submit; await_state FAILED", MPI_PLUGIN="none")
    assert log.count("Error: The launcher started 2 ranks") == 1
    assert not (tmp_path / "runs").exists()
