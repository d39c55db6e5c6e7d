"""Measure `train` from outside, as users run it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil


def launcher(ranks: int | None = None) -> list[str]:
    if ranks is None:
        return [sys.executable]
    mpirun = shutil.which("mpirun", path=Path(sys.executable).parent) or "mpirun"
    return [mpirun, "-n", str(ranks), sys.executable]


@contextmanager
def _job(
    arguments: Sequence[str], ranks: int | None, cores: int
) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as folder:
        argv = [*launcher(ranks), "-m", "montezuma_backward.train", "device=cpu", *arguments]
        with subprocess.Popen(
            [*argv, f"run_dir={folder}"],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        ) as process:
            try:
                yield process, Path(folder, "metrics.jsonl")
            finally:
                process.terminate()


def _rows(process: subprocess.Popen[bytes], path: Path, count: int) -> list[dict[str, float]]:
    """The metrics so far, once there are `count` rows."""
    while len(lines := path.read_text().split("\n")[:-1] if path.exists() else []) < count:
        if process.poll() is not None:
            raise RuntimeError(f"train ended with exit code {process.returncode}")
        time.sleep(0.1)
    return [json.loads(line) for line in lines]


def speed(seconds: float, cores: int, ranks: int | None, arguments: Sequence[str] = ()) -> float:
    """Frames per second, from the end of the first update."""
    with _job(arguments, ranks, cores) as (process, path):
        _rows(process, path, 1)
        time.sleep(seconds)
        first, *_, last = _rows(process, path, 2)
    return (last["frames"] - first["frames"]) / (last["seconds"] - first["seconds"])


def footprint(
    seconds: float, cores: int, ranks: int | None, arguments: Sequence[str] = ()
) -> tuple[float, list[float]]:
    """Seconds to the end of the first update, and the whole job's PSS in GB at five even times."""
    began = time.perf_counter()
    with _job([*arguments, "stop_when_mastered=false"], ranks, cores) as (process, path):
        _rows(process, path, 1)
        start_up, sizes = time.perf_counter() - began, []
        for _ in range(5):
            time.sleep(seconds / 5)
            root = psutil.Process(process.pid)
            members = [root, *root.children(recursive=True)]
            sizes.append(sum(member.memory_full_info().pss for member in members) / 1e9)
    return start_up, sizes
