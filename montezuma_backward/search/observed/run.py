"""A search of an environment, from its config to its demos.

Each process searches one seed's world until it has a demo, and then takes another.
"""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from montezuma_backward.config import PlayConfig, TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.stepping import name_of
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.envs.simulator import Simulator
from montezuma_backward.envs.tasks import seeds
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Callback, Callbacks
from montezuma_backward.runtime.display import Display, clock
from montezuma_backward.runtime.files import atomic_write, claim_output
from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.signals import stop_requests
from montezuma_backward.runtime.workers import WorkerPool
from montezuma_backward.search import store
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.observed.world import WorldSearch
from montezuma_backward.search.result import Ending, ExploreResult

_TURN_FRAMES = 2000
_SEEDS_APART = 100_000  # the first worlds of searches with neighbouring seeds


class Turn(NamedTuple):
    frames: int
    cells: int
    demo: Demo | None  # the best of the world so far
    solved: bool
    shortened: bool
    limit: int


class Searcher:
    def __init__(self, simulator: Simulator) -> None:
        self._env = simulator.training_env(PlayConfig())
        self._options = simulator.config.reset_options or {}
        self._search: WorldSearch | None = None

    def play(self, task: tuple[int, float]) -> Turn:
        """Search the world of that seed for about that many frames."""
        seed, frames = task
        before = self._search.frames if self._search and self._search.seed == seed else 0
        search = self._search = (
            self._search if self._search and before else WorldSearch(self._env, seed)
        )
        while search.frames - before < frames and not search.shortened:
            search.play_round()
        found = search.demo(self._options), search.solved, search.shortened
        return Turn(search.frames - before, len(search.entries), *found, search.limit)

    def close(self) -> None:
        self._env.close()


def explore(
    config: ExploreConfig,
    world: World,
    callbacks: Sequence[Callback] = (),
    display: Display | None = None,
) -> ExploreResult:
    """Rank 0 hands out the worlds, keeps the demos and calls the callbacks."""
    keys = config.model_dump(include={"game", "env", "reset_options"})
    simulator = simulator_for(TrainConfig(**keys, video_every=None))
    with ExitStack() as resources:
        processes = config.processes or world.cores
        counts = world.gather(processes)
        lead = Lead(config, simulator, sum(counts), display or Display())
        world.on_first_rank(lambda: lead.open(callbacks, resources))
        world.on_every_rank(simulator.prepare)
        own = slice(first := sum(counts[: world.rank]), first + processes)
        builders = [partial(Searcher, simulator)] * processes
        pool = resources.enter_context(closing(WorkerPool(builders)))
        stop = resources.enter_context(stop_requests())
        while tasks := world.on_first_rank(lambda: lead.next_tasks(stop.is_set())):
            turns = world.gather(pool.call("play", tasks[own]))
            world.on_first_rank(partial(lead.take, [turn for each in turns for turn in each]))
        return world.on_first_rank(lambda: lead.result(stop.number))


class Lead:
    """Its file holds the counts and no states, so a resumed search begins new worlds."""

    def __init__(
        self, config: ExploreConfig, simulator: Simulator, processes: int, display: Display
    ) -> None:
        self._config, self._simulator, self._display = config, simulator, display
        self._outputs = store.Outputs(Path(config.out or f"{config.game}.demo"), config.demos)
        self._seeds: list[int | None] = [None] * processes
        self._turns: list[Turn] = []
        self._finished: list[Demo] = []
        self._ending: Ending = "budget"
        self._limit = float("inf")

    def open(self, callbacks: Sequence[Callback], resources: ExitStack) -> None:
        config, outputs, self._callbacks = self._config, self._outputs, Callbacks(callbacks)
        self._check_restores()
        resources.callback(claim_output(outputs.demos[0]).release)
        identity = config.model_dump(include={"env", "reset_options", "seed"})
        self._record = record = _load(outputs.search, identity)
        outputs.refuse_if_foreign(record.written)
        self._earlier = [Demo.load(path) for path in outputs.demos if path.exists()]
        self._finished = self._earlier[: record.finished]
        self._display.say(f"Searching {config.env}, on {len(self._seeds)} processes")
        resources.enter_context(self._display)
        self._began = time.monotonic() - record.seconds

    def _check_restores(self) -> None:
        """On a little random play, so that the refusal does not wait for the search."""
        with closing(self._simulator.training_env(PlayConfig())) as env:
            env.action_space.seed(0)
            env.reset(seed=0)
            actions, rewards, over = list[Any](), list[Any](), False
            while len(actions) < 50 and not over:
                actions.append(env.action_space.sample())
                _, reward, terminated, truncated, _ = env.step(actions[-1])
                rewards.append(reward)
                over = terminated or truncated
        self._simulator.replay(Demo(name_of(env), np.array(actions), np.array(rewards)))

    def _share_spent(self) -> float:
        return self._config.share_spent(self._record.frames, self._record.seconds)

    def next_tasks(self, stopping: bool) -> list[tuple[int, float]]:
        config, record = self._config, self._record
        endings: dict[Ending, bool] = {
            "goal": len(self._finished) >= config.demos,
            "budget": self._share_spent() >= 1,
            "callback": self._callbacks.stopping,
            "signal": stopping,
        }
        if ending := next((name for name, happened in endings.items() if happened), None):
            self._ending = ending
            return []
        tasks, left = [], (config.frame_budget or float("inf")) - record.frames
        for process, seed in enumerate(self._seeds):
            if seed is None:
                seed = (config.seed * _SEEDS_APART + record.worlds) % seeds.TRAINING.start
                self._seeds[process], record.worlds = seed, record.worlds + 1
            tasks.append((seed, min(_TURN_FRAMES, left / len(self._seeds))))
        return tasks

    def take(self, turns: list[Turn]) -> None:
        record, self._turns, enough = self._record, [], self._config.stop_at_score or float("inf")
        for process, turn in enumerate(turns):
            record.frames += turn.frames
            if turn.demo and (turn.shortened or (not turn.solved and turn.demo.score >= enough)):
                self._finished.append(turn.demo)
                self._seeds[process] = None
            else:
                self._turns.append(turn)
        record.seconds, self._limit = time.monotonic() - self._began, turns[0].limit
        if len(self._turns) < len(turns):
            self._write([demo for demo in self._best() if demo in self._finished])
        best, cells = self._best(), sum(turn.cells for turn in turns)
        score = max((demo.score for demo in best), default=None)
        standing = "no reward yet" if score is None else f"best score {score:,.4g}"
        lines = [f"{standing} | {len(self._finished)} demos | {cells:,} cells"]
        lines += [f"{record.frames:,} frames in {clock(record.seconds)}"]
        self._display.show(lines, self._share_spent())
        counts = {"frames": record.frames, "seconds": record.seconds, "cells": cells}
        self._callbacks(counts | {"best_score": score, "demos": len(self._finished)})

    def _best(self) -> list[Demo]:
        """The demos that reach a goal or, if none does, those with the highest scores."""
        solved = self._finished + [turn.demo for turn in self._turns if turn.demo and turn.solved]
        others = [turn.demo for turn in self._turns if turn.demo] + self._earlier
        paid = [demo for demo in solved if demo.rewards[-1] > 0]  # the others may be deaths
        return paid or solved or sorted(others, key=lambda demo: -demo.score)

    def _write(self, demos: list[Demo]) -> dict[Path, Demo]:
        record, outputs = self._record, self._outputs
        chosen = dict(zip(outputs.demos, demos, strict=False))
        outputs.refuse_if_foreign(record.written)
        new = [demo for demo in chosen.values() if demo.digest not in record.written]
        for demo in new:
            self._simulator.replay(demo)
        # Noted first: whenever the job dies, the files on disk are known to be this search's.
        record.written += [demo.digest for demo in new]
        self._save()
        for path, demo in chosen.items():
            demo.save(path)
        for path in outputs.demos[len(chosen) :] if chosen else ():
            path.unlink(missing_ok=True)  # its own, from before it had reached a goal
        record.finished = sum(demo in self._finished for demo in chosen.values())
        self._save()
        return chosen

    def _save(self) -> None:
        with atomic_write(self._outputs.search) as file:
            file.write(json.dumps(vars(self._record)).encode())

    def result(self, signal: int | None) -> ExploreResult:
        record, written = self._record, self._write(self._best())
        self._callbacks.raise_error()
        if not written and self._ending == "budget":
            raise UserError(
                f"The search found no reward in {record.frames:,} frames, so there is no demo. "
                "Run it again with a larger budget, or make a demo with Demo.from_env."
            )
        warnings = [
            f"{path} takes longer than the environment's {self._limit:,} steps. It can be trained "
            "on, but the agent has to be quicker."
            for path, demo in written.items()
            if demo.frames > self._limit
        ]
        counts = record.frames, record.seconds, 0, 0.0
        return ExploreResult(self._ending, *counts, written, warnings, self._config, signal)


@dataclass
class Record:
    identity: dict[str, Any]  # what cannot change
    frames: int = 0
    seconds: float = 0.0
    worlds: int = 0  # that it has begun
    finished: int = 0  # of its demos, from the first
    written: list[str] = field(default_factory=list)  # digests of the demos that it may replace


def _load(path: Path, identity: dict[str, Any]) -> Record:
    if not path.exists():
        return Record(identity)
    try:
        record = TypeAdapter(Record).validate_json(path.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{path} is damaged, or not a search of an environment. Give another out=."
        ) from error
    store.check_same(path, record.identity, identity)
    return record
