"""Time this package and its peers in turn, on the same game and cores, and print their ratios.

Each round runs every contender once, so a ratio's two sides meet the same machine. Run it on an
idle Linux machine, with the `benchmark` extra installed.

Examples:
  python scripts/benchmark.py --long-demo MontezumaRevenge.demo
  python scripts/benchmark.py envs ranks --rounds 5
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import TypeVar
from unittest.mock import patch

from benchmarks import baselines, phases, stepping, training
from montezuma_backward.demos.demo import Demo
from montezuma_backward.runtime.files import CACHE_VARIABLE
from montezuma_backward.runtime.launcher import python_command

T = TypeVar("T")
Contender = Callable[[float, int], float]  # (seconds, cores) -> frames per second
_PEERS = {"envs": ["envpool"], "peers": ["stable_baselines3", "sb3_contrib"]}


def _apart(job: Callable[..., T], *arguments: float) -> T:
    """In a process of its own, so that no contender inherits another's threads or heap."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()


def _race(
    options: argparse.Namespace, contenders: dict[str, Contender], ratios: list[tuple[str, str]]
) -> None:
    speeds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, contender in contenders.items():
            speeds[name].append(_apart(contender, options.seconds, options.cores))
    for name, values in speeds.items():
        print(
            f"| {name} | {median(values):,.0f} frames/s "
            f"| {min(values):,.0f} to {max(values):,.0f} |"
        )
    for top, bottom in ratios:
        values = [a / b for a, b in zip(speeds[top], speeds[bottom], strict=True)]
        print(
            f"| {top} / {bottom} | {median(values):.2f} | {min(values):.2f} to {max(values):.2f} |"
        )


def envs(options: argparse.Namespace) -> None:
    contenders: dict[str, Contender] = {
        "bare loop": stepping.bare,
        "vector env": stepping.ours,
        "AtariVectorEnv": stepping.atari_vector_env,
        "EnvPool": stepping.env_pool,
    }
    _race(
        options, contenders, [("vector env", name) for name in contenders if name != "vector env"]
    )


def _on_one_core(seconds: float, _cores: int) -> float:
    return training.speed(seconds, 1, 1)


def ranks(options: argparse.Namespace) -> None:
    filled, crowded = f"{options.cores} ranks", f"{4 * options.cores} ranks"
    contenders: dict[str, Contender] = {
        "bare loop": stepping.bare,
        "one process": partial(training.speed, ranks=None),
        "1 rank on 1 core": _on_one_core,
        filled: partial(training.speed, ranks=options.cores),
        crowded: partial(training.speed, ranks=4 * options.cores),
    }
    ratios = [("one process", "bare loop"), (filled, "bare loop"), (filled, "1 rank on 1 core")]
    _race(options, contenders, [*ratios, (crowded, filled)])


def logging(options: argparse.Namespace) -> None:
    """A round is too short to hold a 100th episode, so one contender films them all."""
    settings = {
        "no logs": ["tensorboard=false", "video_every=null"],
        "default logs": [],
        "video_every=1": ["video_every=1"],
    }
    contenders: dict[str, Contender] = {
        name: partial(training.speed, ranks=None, arguments=arguments)
        for name, arguments in settings.items()
    }
    _race(options, contenders, [(name, "no logs") for name in list(settings)[1:]])


def peers(options: argparse.Namespace) -> None:
    for recurrent, peer, own in ((False, "PPO", "feed-forward"), (True, "RecurrentPPO", "GRU")):
        arguments = baselines.matching_arguments(recurrent)
        theirs: dict[str, Contender] = {
            f"{peer}, {name}": partial(baselines.speed, recurrent=recurrent, subprocesses=separate)
            for name, separate in (("DummyVecEnv", False), ("SubprocVecEnv", True))
        }
        ours: dict[str, Contender] = {own: partial(training.speed, ranks=None, arguments=arguments)}
        _race(options, ours | theirs, [(own, name) for name in theirs])


def resets(options: argparse.Namespace) -> None:
    costs = stepping.reset_costs(Demo.load(options.long_demo), (500, 50_000))
    for name, seconds in costs.items():
        label = name if name == "step" else f"reset at frame {int(name):,}"
        print(f"| {label} | {1e6 * seconds:.0f} µs | {seconds / costs['step']:.2f} steps |")


def _footprints(options: argparse.Namespace, demo: Path, label: str) -> None:
    arguments = [f"demo={demo}"]
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, {CACHE_VARIABLE: cache}):
        cold = training.footprint(0, options.cores, None, arguments)
        print(f"| {label}, not cached | first update after {cold.start_up:.1f} s | |")
        for name, count in (("one process", None), ("8 ranks", 8)):
            start_up, (size,), _ = training.footprint(
                options.seconds, options.cores, count, arguments
            )
            print(f"| {label}, {name} | first update after {start_up:.1f} s | PSS {size:.2f} GB |")


def memory(options: argparse.Namespace) -> None:
    _footprints(options, options.long_demo, "long demo")


def scaling(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "longer.demo")
        demo = training.delayed_first_room(10 * Demo.load(options.long_demo).frames)
        demo.save(path)
        _footprints(options, path, f"{demo.frames:,} frames")


def hour(options: argparse.Namespace) -> None:
    _, sizes, frames = training.footprint(3600, options.cores, 8, samples=12)
    course = ", ".join(f"{size:.3f}" for size in sizes)
    print(f"| 8 ranks for an hour | {frames:,} frames | PSS every 5 minutes: {course} GB |")


def profile(options: argparse.Namespace) -> None:
    parts = _apart(phases.microseconds_per_frame, options.rounds * options.seconds)
    for name, spent in parts.items():
        print(f"| {name} | {spent:.1f} µs a frame | {spent / sum(parts.values()):.0%} |")


def exchange(options: argparse.Namespace) -> None:
    argv = [*python_command(options.cores), "-m", "benchmarks.exchange"]
    print(
        subprocess.run(
            argv, check=True, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parent.parent
        ).stdout,
        end="",
    )


def main() -> None:
    every = (envs, ranks, logging, peers, profile, resets, memory, scaling, exchange, hour)
    parts = {part.__name__: part for part in every}
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; else all but hour")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10, help="for each contender and round")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument(
        "--long-demo", type=Path, help="MontezumaRevenge.demo of openai/atari-reset"
    )
    options = parser.parse_args()
    chosen, cores = options.parts or list(parts)[:-1], sorted(os.sched_getaffinity(0))
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    if not (1 <= options.cores <= len(cores) and options.rounds > 0 and options.seconds > 0):
        parser.error(f"--cores must be 1 to {len(cores)}, and --rounds and --seconds positive")
    if {"resets", "memory", "scaling"} & set(chosen) and not (
        options.long_demo and options.long_demo.is_file()
    ):
        parser.error("resets, memory and scaling need the file --long-demo")
    if missing := [name for part in chosen for name in _PEERS.get(part, []) if not find_spec(name)]:
        parser.error(f"{missing[0]} is missing. Install it with: pip install '.[benchmark]'")
    os.sched_setaffinity(0, cores[: options.cores])
    print("| Measure | Median | Range or detail |\n|---|---|---|")
    for name in chosen:
        parts[name](options)
