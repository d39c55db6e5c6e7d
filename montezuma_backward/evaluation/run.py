"""Share evaluations' episodes out among ranks and processes, and write their results."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from montezuma_backward.config import EvaluateConfig
from montezuma_backward.demos.minari_datasets import write_dataset
from montezuma_backward.evaluation.agent import Agent
from montezuma_backward.evaluation.episodes import (
    Episode,
    EpisodeBatch,
    episode_as_demo,
    play_episode,
    recorded_episode,
)
from montezuma_backward.evaluation.results import (
    EvaluateResult,
    across_seeds,
    comparison,
    describe,
    summarise,
)
from montezuma_backward.evaluation.settings import Evaluation, Plan
from montezuma_backward.loggers.logger import Callback, Callbacks
from montezuma_backward.runtime.files import atomic_write, unused
from montezuma_backward.runtime.hardware import torch_threads
from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.workers import WorkerPool

_BATCH_EPISODES = 16


def evaluate(plan: Plan, world: World, callbacks: Sequence[Callback] = ()) -> EvaluateResult:
    guarded = world.on_every_rank(lambda: Callbacks(callbacks))
    results = [_evaluate_one(evaluation, guarded, world) for evaluation in plan.evaluations]
    result = results[0]
    if len(results) > 1:
        names = [evaluation.name for evaluation in plan.evaluations]
        experiments = [evaluation.checkpoint.experiment() for evaluation in plan.evaluations]
        pooled = across_seeds(names, experiments, results)
        result = EvaluateResult(evaluations=results, across_seeds=pooled)
        table = comparison(names, results, pooled)
        world.on_first_rank(lambda: _write_comparison(plan.out, result, table))
    world.on_every_rank(guarded.raise_error)
    result.out = plan.out
    return result


def _evaluate_one(evaluation: Evaluation, callbacks: Callbacks, world: World) -> EvaluateResult:
    _, config, checkpoint, out = evaluation
    # The plan holds only networks that the user has named.
    agent = world.on_every_rank(lambda: Agent(checkpoint.trusting_network(checkpoint.config)))
    video = out / "episode.mp4" if config.video else None
    numbers, own = range(world.rank, config.episodes, world.size), []
    with torch_threads(1):
        for episode in _shown(
            _played(agent, config, video, numbers, world), len(numbers), config, world
        ):
            own.append(episode)
            if world.rank == 0:
                callbacks(episode._asdict())
    of_ranks = world.gather(own)
    for episode in (episode for other in of_ranks[1:] for episode in other if world.rank == 0):
        callbacks(episode._asdict())
    episodes = sorted(episode for played in of_ranks for episode in played)
    result = summarise(episodes, config, checkpoint)
    result.out = out

    def write() -> None:
        _write(out / "results.json", json.dumps(result, indent=1))
        print(describe(result), f"Results: {out / 'results.json'}", sep="\n")
        if video and video.exists():
            print(f"Video of the first episode: {video}")
        if config.save_demo:
            best = max(episodes, key=lambda episode: (episode.score, -episode.frames)).number
            number = best if config.save_demo == "best" else config.save_demo - 1
            demo = episode_as_demo(agent, config, number)
            demo.save(path := unused(out / f"episode-{number + 1}.demo"))
            print(f"Wrote {path}: {demo.score:,.10g} points in {demo.frames:,} frames.")
        if config.minari:
            again = (recorded_episode(agent, config, episode.number) for episode in episodes)
            print(f"Minari dataset: {write_dataset(config.minari, again, describe(result))}")

    world.on_first_rank(write)
    return result


def _played(
    agent: Agent, config: EvaluateConfig, video: Path | None, numbers: range, world: World
) -> Iterator[Episode]:
    """In the order in which they end."""
    if config.window and world.rank == 0:
        from montezuma_backward.evaluation.viewer import Viewer  # loads pygame

        viewer = partial(Viewer, simulator=agent.simulator)
        yield from (play_episode(agent, config, n, None if n else video, viewer) for n in numbers)
        return
    processes = max(min(config.processes or world.cores, len(numbers)), 1)
    waiting, playing = deque(numbers), [0] * processes
    with closing(WorkerPool([partial(EpisodeBatch, agent, config, video)] * processes)) as pool:
        while waiting or any(playing):
            new: list[list[int]] = [[] for _ in playing]
            while waiting and (fewest := min(playing)) < _BATCH_EPISODES:
                new[index := playing.index(fewest)].append(waiting.popleft())
                playing[index] += 1
            for index, ended in enumerate(pool.call("play", new)):
                playing[index] -= len(ended)
                yield from ended


def _shown(
    played: Iterator[Episode], count: int, config: EvaluateConfig, world: World
) -> Iterator[Episode]:
    console = Console()
    if world.rank == 0 and console.is_interactive:
        played = iter(track(played, "Playing", count, console=console, transient=True))
    for episode in played:
        if world.rank == 0 and not console.is_interactive:
            print(
                f"Episode {episode.number + 1} of {config.episodes}: "
                f"{episode.score:,.10g} points in {episode.frames:,} frames ({episode.ending})",
                flush=True,
            )
        yield episode


def _write_comparison(out: Path, result: EvaluateResult, table: str) -> None:
    _write(out / "comparison.json", json.dumps(result, indent=1))
    _write(out / "comparison.md", table)
    print(f"\n{table}\nTable: {out / 'comparison.md'}")


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())
