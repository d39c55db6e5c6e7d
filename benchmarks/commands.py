"""Measure the commands from outside, as users run them, in this checkout or in an older commit."""

import json
import signal
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from montezuma_backward.demos.demo import Demo
from montezuma_backward.runtime.launcher import python_command

CHECKOUT = Path(__file__).parent.parent
_POLL_SECONDS = 0.02


@contextmanager
def tree_of(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "tree.tar")
        subprocess.run(["git", "archive", "-o", archive, commit], cwd=CHECKOUT, check=True)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        yield Path(folder)


def _start(
    tree: Path, name: str, arguments: Sequence[str], ranks: int | None = None
) -> psutil.Popen:
    """Python imports the package from the folder that it runs in."""
    argv = [*python_command(ranks), "-m", f"montezuma_backward.{name}", *arguments]
    return psutil.Popen(argv, cwd=tree, stdout=subprocess.DEVNULL)


def _finish(tree: Path, name: str, *arguments: str) -> float:
    """Returns the seconds that it took."""
    began = time.perf_counter()
    if code := _start(tree, name, arguments).wait():
        raise RuntimeError(f"{name} ended with exit code {code}")
    return time.perf_counter() - began


class Training:
    """A run that is suspended between its rounds, so that contenders can take short turns."""

    def __init__(self, tree: Path, ranks: int | None, arguments: Sequence[str] = ()) -> None:
        self._folder, began = tempfile.TemporaryDirectory(), time.perf_counter()
        keys = ["device=cpu", "stop_when_mastered=false", f"run_dir={self._folder.name}"]
        self._process = _start(tree, "train", [*keys, *arguments], ranks)
        self._metrics = Path(self._folder.name, "metrics.jsonl")
        self._next_update()
        self.start_up = time.perf_counter() - began
        self._signal(signal.SIGSTOP)

    def _family(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _signal(self, number: int) -> None:
        for process in self._family():
            process.send_signal(number)

    def _size(self) -> int:
        return self._metrics.stat().st_size if self._metrics.exists() else 0

    def _next_update(self) -> dict[str, Any]:
        size = self._size()
        while self._size() == size:
            if self._process.poll() is not None:
                raise RuntimeError(f"train ended with exit code {self._process.returncode}")
            time.sleep(_POLL_SECONDS)
        return dict(json.loads(self._metrics.read_bytes().splitlines()[-1]))

    def speed(self, seconds: float) -> float:
        """Frames per second, over whole updates."""
        self._signal(signal.SIGCONT)
        first = self._next_update()
        time.sleep(seconds)
        last = self._next_update()
        self._signal(signal.SIGSTOP)
        return float((last["frames"] - first["frames"]) / (last["seconds"] - first["seconds"]))

    def gigabytes(self) -> float:
        """The whole job's PSS."""
        return sum(process.memory_full_info().pss for process in self._family()) / 1e9

    def close(self) -> None:
        family = self._family()
        self._signal(signal.SIGKILL)
        psutil.wait_procs(family[:1])
        self._folder.cleanup()


def explore_speed(tree: Path, game: str, cells: str, seconds: float) -> float:
    """Of the search alone, without start-up and polishing."""
    with tempfile.TemporaryDirectory() as folder:
        keys = [f"out={folder}/a.demo", f"max_minutes={seconds / 60:f}", "shorten=false"]
        if game == "montezuma":
            # From the key, so that a short search finds a reward; in the tree's own demo format.
            cut = "Demo.load('demos/montezuma-first-room.demo').until_frame(660).save(sys.argv[1])"
            code, start = f"import sys; from montezuma_backward import Demo; {cut}", f"{folder}/key"
            subprocess.run([*python_command(None), "-c", code, start], cwd=tree, check=True)
            keys.append(f"from_demo={start}")
        _finish(tree, "explore", *keys, f"game={game}", f"search.cells={cells}")
        with np.load(f"{folder}/a.demo.search") as archive:
            record = json.loads(archive["record"].item())
    return float(record["frames"] / record["seconds"])


def evaluation(tree: Path, *arguments: str) -> tuple[dict[str, Any], float]:
    """Its results, and its seconds from launch to exit."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = _finish(tree, "evaluate", f"out={folder}", *arguments)
        return json.loads(Path(folder, "results.json").read_bytes()), seconds


class FirstRoom(NamedTuple):
    seconds: float  # from launch to exit
    frames: int
    successes: int  # of 100 episodes


def first_room(tree: Path, seed: int) -> FirstRoom:
    with tempfile.TemporaryDirectory() as folder:
        keys = ["total_frames=8e6", "stop_when_mastered=true", f"seed={seed}", f"run_dir={folder}"]
        seconds = _finish(tree, "train", *keys)
        scoring = ["stop_at_score=400", "max_episode_frames=6000", "video=false"]
        results, _ = evaluation(tree, f"checkpoint={folder}", *scoring)
        frames = json.loads(Path(folder, "metrics.jsonl").read_bytes().splitlines()[-1])["frames"]
    return FirstRoom(seconds, frames, round(100 * results["share_at_demo_score"]))


def delayed_first_room(frames: int) -> Demo:
    """The bundled first room, drawn out to that length by standing still before the door."""
    route = Demo.load("montezuma-first-room")
    at, wait = int(np.flatnonzero(route.rewards)[-1]) - 8, np.zeros(frames - route.frames)
    return Demo(route.game, np.insert(route.actions, at, wait), np.insert(route.rewards, at, wait))
