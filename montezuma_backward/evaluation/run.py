"""Share evaluations' episodes out among ranks and processes, and write their results."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import SupportsFloat

from gymnasium.wrappers import TransformReward
from rich.console import Console
from rich.progress import track

from montezuma_backward.config import EvaluateConfig
from montezuma_backward.demos.minari_datasets import write_dataset
from montezuma_backward.envs.simulator import Env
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
from montezuma_backward.evaluation.settings import Plan
from montezuma_backward.loggers.logger import Callback, Callbacks
from montezuma_backward.runtime.files import atomic_write, unused
from montezuma_backward.runtime.hardware import torch_threads
from montezuma_backward.runtime.mpi import AgreedError, World
from montezuma_backward.runtime.signals import StopRequest, stop_requests
from montezuma_backward.runtime.workers import WorkerPool

Turns = Generator[list[Episode], None, None]  # plays a while, and yields the episodes that ended

_BATCH_EPISODES = 16


class Stopped(AgreedError):
    """A signal has ended play. The episodes that had ended are kept."""

    signal: int = 0


def evaluate(plan: Plan, world: World, callbacks: Sequence[Callback] = ()) -> EvaluateResult:
    guarded = world.on_every_rank(lambda: Callbacks(callbacks))
    results = [_evaluate_one(plan, i, guarded, world) for i in range(len(plan.evaluations))]
    result = results[0]
    if len(results) > 1:
        names = [evaluation.name for evaluation in plan.evaluations]
        experiments = [evaluation.checkpoint.experiment() for evaluation in plan.evaluations]
        pooled = across_seeds(names, experiments, results)
        result = EvaluateResult(evaluations=results, across_seeds=pooled)
        table = comparison(names, results, pooled)
        world.on_first_rank(lambda: _write_comparison(plan.out, result, table))
    world.on_first_rank(plan.unfinished.remove)
    world.on_every_rank(guarded.raise_error)
    result.out = plan.out
    return result


def _evaluate_one(plan: Plan, index: int, callbacks: Callbacks, world: World) -> EvaluateResult:
    _, config, checkpoint, out = plan.evaluations[index]
    # The plan holds only networks that the user has named.
    agent = world.on_every_rank(lambda: Agent(checkpoint.trusting_network(checkpoint.config)))
    world.on_every_rank(agent.simulator.prepare)
    video = out / "episode.mp4" if config.video else None
    episodes = world.on_first_rank(lambda: plan.unfinished.read(index, config.episodes))
    numbers = sorted(set(range(config.episodes)) - {episode.number for episode in episodes})
    if episodes and world.rank == 0:
        print(f"Resuming {out}: {len(episodes):,} of {config.episodes:,} episodes are played.")
        for episode in episodes:
            callbacks(episode._asdict())
    with torch_threads(1), stop_requests() as stop:
        own = numbers[world.rank :: world.size]
        if config.window and world.rank == 0:
            turns = _turns_in_window(agent, config, video, own, stop)
        else:
            turns = _turns(agent, config, video, own, world)
        with closing(turns):
            played = _of_all_ranks(
                turns, len(numbers), stop, world, partial(plan.unfinished.add, index)
            )
            for episode in _shown(played, len(numbers), config, world):
                episodes.append(episode)
                if world.rank == 0:
                    callbacks(episode._asdict())
    if number := max(world.gather(stop.number or 0)):
        stopped = Stopped(
            f"Stopped with {len(episodes):,} of {config.episodes:,} episodes kept in {plan.out}. "
            "To resume, run the same command."
        )
        stopped.signal = number
        raise stopped
    episodes.sort()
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


def _of_all_ranks(
    turns: Turns,
    count: int,
    stop: StopRequest,
    world: World,
    keep: Callable[[Sequence[Episode]], None],
) -> Iterator[Episode]:
    """The `count` episodes in the order in which they end, until any rank is asked to stop."""
    stopping = False
    while count and not stopping:
        of_ranks = world.gather((next(turns, []), stop.is_set()))
        ended = [episode for own, _ in of_ranks for episode in own]
        count, stopping = count - len(ended), any(stops for _, stops in of_ranks)
        if ended and world.rank == 0:
            keep(ended)
        yield from ended


def _turns_in_window(
    agent: Agent, config: EvaluateConfig, video: Path | None, numbers: list[int], stop: StopRequest
) -> Turns:
    from montezuma_backward.evaluation.viewer import Viewer  # loads pygame

    def unless_stopped(reward: SupportsFloat) -> SupportsFloat:
        if stop.is_set():
            raise Stopped
        return reward

    def shown(env: Env) -> Env:
        return TransformReward(Viewer(env, agent.simulator), unless_stopped)

    with suppress(Stopped):
        for number in numbers:
            yield [play_episode(agent, config, number, None if number else video, shown)]


def _turns(
    agent: Agent, config: EvaluateConfig, video: Path | None, numbers: list[int], world: World
) -> Turns:
    processes = max(min(config.processes or world.cores, len(numbers)), 1)
    waiting, playing = deque(numbers), [0] * processes
    with closing(WorkerPool([partial(EpisodeBatch, agent, config, video)] * processes)) as pool:
        while waiting or any(playing):
            new: list[list[int]] = [[] for _ in playing]
            while waiting and (fewest := min(playing)) < _BATCH_EPISODES:
                new[index := playing.index(fewest)].append(waiting.popleft())
                playing[index] += 1
            of_processes = pool.call("play", new)
            for index, ended in enumerate(of_processes):
                playing[index] -= len(ended)
            yield [episode for ended in of_processes for episode in ended]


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
