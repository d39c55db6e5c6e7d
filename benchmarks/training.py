"""Measure `train` from outside, as users run it."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from montezuma_backward.demos.demo import Demo
from montezuma_backward.runtime.launcher import python_command


@contextmanager
def _job(
    arguments: Sequence[str], ranks: int | None, cores: int
) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as folder:
        argv = [*python_command(ranks), "-m", "montezuma_backward.train", "device=cpu", *arguments]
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


class Footprint(NamedTuple):
    start_up: float  # seconds to the end of the first update
    gigabytes: list[float]  # the whole job's PSS, at even times after that
    frames: float


def footprint(
    seconds: float, cores: int, ranks: int | None, arguments: Sequence[str] = (), samples: int = 1
) -> Footprint:
    began = time.perf_counter()
    with _job([*arguments, "stop_when_mastered=false"], ranks, cores) as (process, path):
        _rows(process, path, 1)
        start_up, sizes = time.perf_counter() - began, []
        for _ in range(samples):
            time.sleep(seconds / samples)
            root = psutil.Process(process.pid)
            members = [root, *root.children(recursive=True)]
            sizes.append(sum(member.memory_full_info().pss for member in members) / 1e9)
        return Footprint(start_up, sizes, _rows(process, path, 1)[-1]["frames"])


def delayed_first_room(frames: int) -> Demo:
    """The bundled first room, drawn out to that length by standing still before the door."""
    route = Demo.load("montezuma-first-room")
    at, wait = int(np.flatnonzero(route.rewards)[-1]) - 8, np.zeros(frames - route.frames)
    return Demo(route.game, np.insert(route.actions, at, wait), np.insert(route.rewards, at, wait))
