"""Time this package, an older commit of it and its peers in turn, and print their ratios.

Each round runs every contender once, so a ratio's two sides meet the same machine. Run it on an
idle Linux machine, with the `benchmark` extra installed.

Examples:
  python scripts/benchmark.py training explore --baseline ec7ad8f
  python scripts/benchmark.py envs --rounds 5
  python scripts/benchmark.py resets scaling --long-demo MontezumaRevenge.demo
"""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, TypeVar
from unittest.mock import patch

from benchmarks import baselines, commands, phases, stepping
from benchmarks.commands import CHECKOUT, Training
from montezuma_backward.demos.demo import Demo
from montezuma_backward.runtime.files import CACHE_VARIABLE
from montezuma_backward.runtime.launcher import python_command

T = TypeVar("T")
Options = argparse.Namespace
Contender = Callable[[float], float]  # from seconds to frames per second

BARE = "bare loop"
GUIDED = ("preset=guided", "imitation.first_batches=200")
_PEERS = {"envs": ["envpool"], "peers": ["stable_baselines3"]}


def _apart(job: Callable[..., T], *arguments: Any, **keys: Any) -> T:
    """In a process of its own, so that no contender inherits another's threads or heap."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments, **keys).result()


def _row(name: str, values: Sequence[float], form: str, unit: str = "") -> None:
    middle, low, high = (format(f(values), form) for f in (median, min, max))
    print(f"| {name} | {middle}{unit} | {low} to {high} |", flush=True)


def _race(
    options: Options,
    contenders: dict[str, Contender],
    ratios: list[tuple[str, str]],
    rounds: int = 0,
) -> None:
    speeds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds or options.rounds):
        for name, contender in contenders.items():
            speeds[name].append(contender(options.seconds))
    for name, values in speeds.items():
        _row(name, values, ",.0f", " frames/s")
    for top, bottom in ratios:
        _row(
            f"{top} / {bottom}",
            [a / b for a, b in zip(speeds[top], speeds[bottom], strict=True)],
            ".2f",
        )


def _race_trees(
    options: Options, name: str, make: Callable[[Path], Contender], rounds: int = 0
) -> None:
    """This checkout against the bare loop, and against any baseline."""
    contenders = {BARE: partial(stepping.bare, cores=options.cores)}
    contenders |= {name + label: make(tree) for label, tree in options.trees.items()}
    _race(
        options, dict(contenders), [(name, other) for other in contenders if other != name], rounds
    )


def _race_training(
    options: Options, name: str, ranks: int | None, arguments: Sequence[str] = ()
) -> None:
    with ExitStack() as jobs:
        _race_trees(
            options,
            name,
            lambda tree: jobs.enter_context(closing(Training(tree, ranks, arguments))).speed,
        )


def training(options: Options) -> None:
    _race_training(options, "backward", None)
    _race_training(options, f"backward, {options.cores} ranks", options.cores)
    _race_training(options, "guided", None, GUIDED)


def devices(options: Options) -> None:
    """For a machine with a GPU and many `--cores`. The `paper` preset gets 64 environments."""
    some, every = min(options.cores, 4), options.cores
    gpu, paper = ["device=cuda"], ["preset=paper", "vector.envs_per_rank=null"]
    settings = {
        "backward, CPU, 1 process": (None, []),
        f"backward, CPU, {some} ranks": (some, []),
        f"backward, CPU, {every} ranks": (every, []),
        "backward, GPU, 1 process": (None, gpu),
        f"backward, GPU, {some} ranks": (some, gpu),
        f"backward, GPU, {every} ranks": (every, gpu),
        "paper, GPU, 1 process": (None, [*paper, *gpu]),
        "paper, GPU, mixed precision": (None, [*paper, *gpu, "mixed_precision=true"]),
    }
    with ExitStack() as jobs, ThreadPoolExecutor(len(settings)) as starters:
        # Each is closed even if another fails to start.
        def start(ranks: int | None, keys: list[str]) -> Training:
            return jobs.enter_context(closing(Training(CHECKOUT, ranks, keys)))

        started = {name: starters.submit(start, *of) for name, of in settings.items()}
        contenders: dict[str, Contender] = {BARE: partial(stepping.bare, cores=options.cores)}
        contenders |= {name: job.result().speed for name, job in started.items()}
        _race(options, contenders, [(name, BARE) for name in settings])


def explore(options: Options) -> None:
    for cells, game in (("ram", "montezuma"), ("screen", "montezuma"), ("screen", "ms_pacman")):
        speed = partial(stepping.bare, cores=options.cores, game=game)
        contenders: dict[str, Contender] = {f"{BARE}, {game}": speed}
        ours = f"explore {game}, {cells} cells"
        for label, tree in options.trees.items():
            contenders[ours + label] = partial(commands.explore_speed, tree, game, cells)
        _race(options, contenders, [(ours, other) for other in contenders if other != ours])


def evaluate(options: Options) -> None:
    """One round, of an agent that every release opens. Episodes are cut at `--episode-frames`."""
    agent = CHECKOUT / "tests" / "fixtures" / "guided-agent-1.pt"

    def speed(tree: Path, _: float) -> float:
        keys = [f"checkpoint={agent}", f"max_episode_frames={options.episode_frames}"]
        results, seconds = commands.evaluation(tree, *keys)
        return float(sum(results["frames"]) / seconds)

    _race_trees(options, "evaluate", lambda tree: partial(speed, tree), rounds=1)


def first_room(options: Options) -> None:
    minutes: dict[str, list[float]] = {label: [] for label in options.trees}
    for seed in range(3):
        for label, tree in options.trees.items():
            seconds, frames, successes = commands.first_room(tree, seed)
            minutes[label].append(seconds / 60)
            detail = f"{frames:,} frames, {successes} of 100 episodes"
            print(
                f"| first room{label}, seed {seed} | {seconds / 60:.1f} minutes | {detail} |",
                flush=True,
            )
    for label, values in minutes.items():
        _row(f"first room{label}", values, ".1f", " minutes")


def memory(options: Options) -> None:
    for label, tree in options.trees.items():
        with closing(Training(tree, 8)) as job:
            speed = job.speed(options.seconds)
            print(f"| 8 ranks{label} | PSS {job.gigabytes():.2f} GB | {speed:,.0f} frames/s |")


def peers(options: Options) -> None:
    forms = [(False, "PPO", "feed-forward"), (True, "RecurrentPPO", "GRU")]
    for recurrent, peer, own in forms if find_spec("sb3_contrib") else forms[:1]:
        theirs: dict[str, Contender] = {
            f"{peer}, {name}": partial(
                _apart,
                baselines.speed,
                cores=options.cores,
                recurrent=recurrent,
                subprocesses=separate,
            )
            for name, separate in (("DummyVecEnv", False), ("SubprocVecEnv", True))
        }
        with closing(Training(CHECKOUT, None, baselines.matching_arguments(recurrent))) as job:
            _race(options, {own: job.speed} | theirs, [(own, name) for name in theirs])


def profile(options: Options) -> None:
    """Without periodic evaluation, whose steps would be counted as training's."""
    keys = {"imitation.first_batches": 0, "evaluation.share": 0}
    for preset in ("backward", "guided"):
        seconds = options.rounds * options.seconds
        parts = _apart(phases.microseconds_per_frame, seconds, preset=preset, **keys)
        for name, spent in parts.items():
            print(
                f"| {preset}: {name} | {spent:.1f} µs a frame | {spent / sum(parts.values()):.0%} |"
            )


def envs(options: Options) -> None:
    jobs = {
        "vector env": stepping.ours,
        BARE: stepping.bare,
        "AtariVectorEnv": stepping.atari_vector_env,
        "EnvPool": stepping.env_pool,
    }
    contenders: dict[str, Contender] = {
        name: partial(_apart, job, cores=options.cores) for name, job in jobs.items()
    }
    _race(options, contenders, [("vector env", name) for name in list(jobs)[1:]])


def logging(options: Options) -> None:
    """A round is too short to hold a 100th episode, so one contender records them all."""
    settings = {
        "no logs": ["tensorboard=false", "video_every=null"],
        "default logs": [],
        "video_every=1": ["video_every=1"],
    }
    with ExitStack() as jobs:
        contenders: dict[str, Contender] = {
            name: jobs.enter_context(closing(Training(CHECKOUT, None, arguments))).speed
            for name, arguments in settings.items()
        }
        _race(options, contenders, [(name, "no logs") for name in list(settings)[1:]])


def resets(options: Options) -> None:
    costs = stepping.reset_costs(Demo.load(options.long_demo), (500, 50_000))
    for name, seconds in costs.items():
        label = name if name == "step" else f"reset at frame {int(name):,}"
        print(f"| {label} | {1e6 * seconds:.0f} µs | {seconds / costs['step']:.2f} steps |")


def scaling(options: Options) -> None:
    """Start-up and memory with the long demo, and with one ten times as long."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, {CACHE_VARIABLE: folder}):
        longer = Path(folder, "longer.demo")
        commands.delayed_first_room(10 * Demo.load(options.long_demo).frames).save(longer)
        for label, demo in (
            ("long demo", options.long_demo.absolute()),
            ("ten times that", longer),
        ):
            for name, ranks in (("not cached", None), ("one process", None), ("8 ranks", 8)):
                with closing(Training(CHECKOUT, ranks, [f"demo={demo}"])) as job:
                    job.speed(options.seconds)
                    start_up = f"first update after {job.start_up:.1f} s"
                    print(f"| {label}, {name} | {start_up} | PSS {job.gigabytes():.2f} GB |")


def hour(options: Options) -> None:
    with closing(Training(CHECKOUT, 8)) as job:
        sizes = [job.gigabytes() for _ in range(12) if job.speed(300)]
    _row("8 ranks for an hour, PSS every 5 minutes", sizes, ".3f", " GB")


def exchange(options: Options) -> None:
    argv = [*python_command(options.cores), "-m", "benchmarks.exchange"]
    done = subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, cwd=CHECKOUT)
    print(done.stdout, end="")


def main() -> None:
    usual = (training, explore, evaluate, peers, memory, profile)
    others = (first_room, devices, envs, logging, resets, scaling, exchange, hour)
    parts = {part.__name__: part for part in (*usual, *others)}
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; else the first six")
    parser.add_argument("--baseline", metavar="COMMIT", help="also time this commit")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4, help="for each contender and round")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--episode-frames", type=int, default=108_000, help="for `evaluate`")
    parser.add_argument(
        "--long-demo", type=Path, help="MontezumaRevenge.demo of openai/atari-reset"
    )
    options = parser.parse_args()
    chosen, cores = options.parts or list(parts)[: len(usual)], sorted(os.sched_getaffinity(0))
    if unknown := set(chosen) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    if not (1 <= options.cores <= len(cores) and options.rounds > 0 and options.seconds > 0):
        parser.error(f"--cores must be 1 to {len(cores)}, and --rounds and --seconds positive")
    if {"resets", "scaling"} & set(chosen) and not (
        options.long_demo and options.long_demo.is_file()
    ):
        parser.error("resets and scaling need the file --long-demo")
    if missing := [name for part in chosen for name in _PEERS.get(part, []) if not find_spec(name)]:
        parser.error(f"{missing[0]} is missing. Install it with: pip install '.[benchmark]'")
    os.sched_setaffinity(0, cores[: options.cores])
    with ExitStack() as folders:
        options.trees = {"": CHECKOUT}
        if options.baseline:
            tree = folders.enter_context(commands.tree_of(options.baseline))
            options.trees[f" at {options.baseline}"] = tree
        print("| Measure | Median | Range or detail |\n|---|---|---|", flush=True)
        for name in chosen:
            parts[name](options)
