"""A search from its config to its demos."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from montezuma_backward.config import TrainConfig, compose
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.hazards import is_race
from montezuma_backward.envs import games
from montezuma_backward.envs.atari.emulator import ALE_VERSION
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Callback, Callbacks
from montezuma_backward.runtime.display import Display, clock
from montezuma_backward.runtime.files import claim_output
from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.signals import StopRequest, stop_requests
from montezuma_backward.search import store
from montezuma_backward.search.archive import Archive, best_entries
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.polish import Polisher
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import NOOP, RandomPolicy
from montezuma_backward.search.rollouts import STEP_FRAMES
from montezuma_backward.search.start import Start

Ending = Literal["goal", "budget", "signal", "callback"]

_MAX_ROLLOUT_FACTOR = 8  # the most that a pause in the game lengthens a rollout
_RACE_TEST_FRAMES, _LONGEST_RACE_FRAMES = 120, 20_000
_RULE_KEYS = ("cells", "keep_lives", "avoid_penalties")
_CELL_KEYS = {
    "screen": ("screen_width", "screen_height", "screen_shades"),
    "ram": ("fields", "timed"),
}


class ExploreResult(NamedTuple):
    ending: Ending
    frames: int
    seconds: float
    polish_frames: int
    polish_seconds: float
    demos: dict[Path, Demo]
    warnings: list[str]
    config: ExploreConfig
    signal: int | None


def explore_config(keys: Mapping[str, Any], files: ConfigFiles) -> ExploreConfig:
    typed = compose.checked_keys(keys, ExploreConfig)
    given = compose.take_paths(typed, "out", "from_demo")
    given["game"], typed["game"], _ = games.take_atari(typed, given.get("from_demo"), files)
    content = compose.composed("explore", compose.defaults_of(ExploreConfig), typed, files)
    for key in TrainConfig.model_fields.keys() - ExploreConfig.model_fields.keys():
        content.pop(key, None)  # the game's settings for `train`
    return compose.validated(ExploreConfig, content, given)


def explore(
    config: ExploreConfig, world: World, callbacks: Sequence[Callback] = ()
) -> ExploreResult:
    """Rank 0 keeps the archive and calls the callbacks; the other ranks only run its rollouts."""
    cv2.setNumThreads(0)
    with ExitStack() as resources:
        prepared: list[Search] = []
        world.on_first_rank(lambda: prepared.append(Search(config, callbacks, resources)))
        pool = RolloutPool(config.game, config.search, config.processes or world.cores, world)
        resources.callback(pool.close)
        stop = resources.enter_context(stop_requests())
        if not prepared:
            pool.serve()

        def lead() -> ExploreResult:
            with pool.leading():
                return prepared[0].lead(pool, stop)

        return world.on_first_rank(lead)


class Search:
    def __init__(
        self, config: ExploreConfig, callbacks: Sequence[Callback], resources: ExitStack
    ) -> None:
        self._config, self._callbacks = config, Callbacks(callbacks)
        self._start = start = Start(config)
        self._policy = RandomPolicy(start.emulator, config.search, config.seed)
        out = Path(config.out or f"{config.game}.demo")
        resources.callback(claim_output(out).release)
        self._outputs = store.Outputs(out, config.demos)
        cells, max_bytes = make_cells(config.search), config.memory_mb * 10**6
        self._archive = Archive(start.entry, cells, config.search.score_share, max_bytes)
        settings = config.search.model_dump(mode="json")
        identity = {
            "game": config.game,
            "seed": config.seed,
            "from_demo": start.demo.digest,
            "release of ale-py": ALE_VERSION,
        } | {
            f"search.{key}": settings[key]
            for key in (*_RULE_KEYS, *_CELL_KEYS[config.search.cells])
        }
        self._record = store.Record(identity)
        if self._outputs.search.exists():
            self._record = store.load(self._outputs.search, self._archive, identity)
            self._policy.random.bit_generator.state = self._record.random_state
        self._outputs.refuse_if_foreign(self._record.written)
        self._save()

    def lead(self, pool: RolloutPool, stop: StopRequest) -> ExploreResult:
        config, record = self._config, self._record
        print(
            f"{'Resuming the search of' if record.frames else 'Searching'} {config.game} with "
            f"{config.search.cells} cells, on {pool.size} processes, in {self._outputs.search}",
            flush=True,
        )
        with Display() as display:
            ending = self._search(pool, stop, display)
            began = time.monotonic()
            polisher = Polisher(config, self._start, pool, record.frames, stop, display)
            demos = [polisher.demo(entry) for entry in best_entries(self._archive, config.demos)]
        ending = "signal" if stop.is_set() else ending
        polishing = (polisher.frames, time.monotonic() - began)
        written = self._write(demos, ending)
        warnings = polisher.warnings + (demos[0].warnings if demos else [])
        return ExploreResult(
            ending,
            record.frames,
            record.seconds,
            *polishing,
            written,
            warnings,
            config,
            stop.number,
        )

    def _search(self, pool: RolloutPool, stop: StopRequest, display: Display) -> Ending:
        config, archive, record = self._config, self._archive, self._record
        steps = config.search.rollout_frames // STEP_FRAMES
        began, saved_at = time.monotonic() - record.seconds, record.seconds
        if not record.frames:
            self._finish_any_race(pool)
        while (ending := self._ending(stop)) is None:
            starts = archive.choose(pool.round_size, self._policy.random)
            plans = [
                (entry, self._policy.rollout(_MAX_ROLLOUT_FACTOR * steps, entry.trajectory.actions))
                for entry in starts
            ]
            results = pool.run([entry.task(plan, steps) for entry, plan in plans])
            for (entry, plan), result in zip(plans, results, strict=True):
                archive.add(entry, entry.children(plan, result))
                record.frames += STEP_FRAMES * result.steps
            archive.keep_to_limit()
            record.seconds = time.monotonic() - began
            display.show(self._status(), self._share_spent())
            self._callbacks(
                {
                    "frames": record.frames,
                    "seconds": record.seconds,
                    "cells": len(archive.entries),
                    "best_score": archive.best.score,
                    "best_stage": archive.best.stage,
                }
            )
            if record.seconds - saved_at >= 60 * config.checkpoint_minutes:
                self._save()
                saved_at = record.seconds
        self._save()
        self._callbacks.raise_error()
        return ending

    def _finish_any_race(self, pool: RolloutPool) -> None:
        """In a race every step on lowers the score, so the search needs a finish to improve on."""
        start, emulator = self._start.entry, self._start.emulator
        emulator.unpack(start.state)
        if is_race(np.array(emulator.hold(NOOP[0], _RACE_TEST_FRAMES))):
            plan = NOOP * (_LONGEST_RACE_FRAMES // STEP_FRAMES)
            (result,) = pool.run([start.task(plan)])
            self._archive.add(start, start.children(plan, result))
            self._record.frames += STEP_FRAMES * result.steps

    def _share_spent(self) -> float:
        by_frames = self._record.frames / (self._config.frame_budget or np.inf)
        return max(by_frames, self._record.seconds / 60 / (self._config.max_minutes or np.inf))

    def _ending(self, stop: StopRequest) -> Ending | None:
        if self._config.is_goal(self._archive.best.stage, self._archive.best.score):
            return "goal"
        if self._share_spent() >= 1:
            return "budget"
        if self._callbacks.stopping:
            return "callback"
        return "signal" if stop.is_set() else None

    def _status(self) -> list[str]:
        archive, record, stage_name = self._archive, self._record, self._config.search.stage_name
        best = f"best score {archive.best.score:,.10g}"
        best += f", {stage_name} {archive.best.stage}" if stage_name else ""
        return [
            f"{best} | {len(archive.entries):,} cells in {archive.bytes / 1e6:,.0f} MB",
            f"{record.frames:,} frames in {clock(record.seconds)}"
            f" | {record.frames / record.seconds:,.0f} frames/s",
        ]

    def _save(self) -> None:
        self._record.random_state = dict(self._policy.random.bit_generator.state)
        store.save(self._outputs.search, self._record, self._archive)

    def _write(self, demos: list[Demo], ending: Ending) -> dict[Path, Demo]:
        different = {demo.digest: demo for demo in demos}
        if not different and ending in ("goal", "budget"):
            raise UserError(
                f"The search found no new reward in {self._record.frames:,} frames, so there is "
                "no demo. Run it again with a larger budget, or try other cells with another out=."
            )
        # Noted first: whenever the job dies, the files on disk are known to be this search's.
        self._outputs.refuse_if_foreign(self._record.written)
        self._record.written += different
        self._save()
        written = dict(zip(self._outputs.demos, different.values(), strict=False))
        if ending == "signal":  # an unpolished demo replaces only one that scores less
            written = {
                path: demo
                for path, demo in written.items()
                if not path.exists() or demo.score > Demo.load(path).score
            }
        for path, demo in written.items():
            demo.save(path)
        return written
