"""What a killed process leaves behind."""

import subprocess
import sys

from support import eventually, finish, run

from montezuma_backward.runtime.files import atomic_write

WRITER = """
import sys
from pathlib import Path
from montezuma_backward.runtime.files import atomic_write

with atomic_write(Path(sys.argv[1])):
    print(flush=True)
    input()
"""
WITHOUT_FLOCK = """
import errno, fcntl, os, socket, sys
from pathlib import Path

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, socket.gethostname = flock, lambda: sys.argv[2]
from montezuma_backward.runtime import files
"""
CLAIM = """
lock = files.claim(Path(sys.argv[1]), "Another job has it.")
os._exit(0)
"""
PREPARE_A_DEMO = """
from montezuma_backward import Demo
from montezuma_backward.config import ObservationConfig
from montezuma_backward.envs.atari.replay import AtariReplay

os.environ[files.CACHE_VARIABLE], files._QUIET_WAIT_SECONDS = sys.argv[1], 0.1
if sys.argv[2] == "killed":
    AtariReplay._build = lambda *_: os._exit(0)
AtariReplay(Demo("pong", [0] * 8, [0] * 8), ObservationConfig())
"""


def test_the_next_write_removes_the_partial_files_of_dead_processes_only(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    dead, alive = (
        subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / name], **pipes) for name in "ab"
    )
    assert dead.stdout.readline() and alive.stdout.readline()
    dead.kill()
    dead.communicate()
    (other_hosts := tmp_path / f".a.{dead.pid}-0.partial").touch()
    with atomic_write(tmp_path / "c"):
        pass
    alive.communicate(b"\n")
    assert {path.name for path in tmp_path.iterdir()} == {"b", "c", other_hosts.name}


def test_resuming_removes_the_partial_files_of_any_host(copy):
    for folder in (".", "checkpoints", "demos", "videos"):
        (copy / folder).mkdir(exist_ok=True)
        for name in (".a.mp4.1.partial", ".a.mp4.1-0.partial"):
            (copy / folder / name).touch()
    run("train", f"run_dir={copy}")
    assert not list(copy.rglob("*.partial"))


def test_without_flock_the_marker_that_blocks_another_host_is_named(tmp_path):
    argv = [sys.executable, "-c", WITHOUT_FLOCK + CLAIM, tmp_path / ".lock"]
    finish([*argv, "first"])
    assert f"delete {tmp_path / '.lock'}" in finish([*argv, "second"], succeeds=False).stderr
    (tmp_path / ".lock").unlink()
    finish([*argv, "second"])


def test_without_flock_a_wait_for_the_replay_cache_names_the_marker(tmp_path):
    argv = [sys.executable, "-c", WITHOUT_FLOCK + PREPARE_A_DEMO, tmp_path]
    finish([*argv, "killed"])
    (marker,) = tmp_path.glob("*.lock")
    log = tmp_path / "log"
    with log.open("w") as file, subprocess.Popen([*argv, "second"], stderr=file) as job:
        try:
            eventually(lambda: f"delete {marker}" in log.read_text())
            marker.unlink()
            assert job.wait(60) == 0
        finally:
            job.kill()
