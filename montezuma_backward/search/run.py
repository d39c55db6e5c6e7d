"""A search from its config to its demos."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from montezuma_backward.config import TrainConfig, compose
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs import games
from montezuma_backward.envs.atari.emulator import ALE_VERSION
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Callback, Callbacks
from montezuma_backward.runtime.display import Display, clock
from montezuma_backward.runtime.files import claim_output
from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.signals import StopRequest, stop_requests
from montezuma_backward.search import openings, starvation, store
from montezuma_backward.search.archive import Archive, best_entries
from montezuma_backward.search.branching import Brancher
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.observed import run as observed
from montezuma_backward.search.polish import Polisher
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.result import Ending, ExploreResult
from montezuma_backward.search.retries import Attempt, after_near_misses
from montezuma_backward.search.rollouts import STEP_FRAMES, RolloutResult
from montezuma_backward.search.start import Start
from montezuma_backward.search.survey import Survey
from montezuma_backward.search.tuner import CellTuner

_MAX_ROLLOUT_FACTOR = 8  # the most that a pause in the game lengthens a rollout
_TRIES_PER_STRETCH, _MAX_STRETCH = 2, 4
_SPRINT_AFTER_FRAMES = 100_000
_OPENING_SHARE = 0.1  # of the budget
# Of the new gains. A direct demo is much easier to learn, and a later round can find the rest.
_ENOUGH_TO_GO_ON = 0.75
_RULE_KEYS = ("cells", "keep_lives", "avoid_penalties", "by_score")
_CELL_KEYS = {
    "screen": ("screen_width", "screen_height", "screen_shades"),
    "ram": ("fields", "timed"),
    "auto": (),
}


class Guide(Protocol):
    """What `solve` knows from earlier rounds. With one, a search that finds no demo is no error."""

    survey: Survey | None
    frames: int  # that it has emulated
    branches: bool  # whether to leave its first opening, which is a dead end

    def openings(self, start: Start) -> list[bytes]:
        """Plans to play from the start, before all others."""

    def steered(self, starts: Sequence[Entry], plans: list[bytes], steps: int) -> list[bytes]:
        """The random `plans` for those starts, with some replaced by its own."""


def explore_config(keys: Mapping[str, Any], files: ConfigFiles) -> ExploreConfig:
    typed = compose.checked_keys(keys, ExploreConfig)
    given = compose.take_paths(typed, "out", "from_demo")
    given["game"], typed["game"], given["env"] = games.take(typed, given.get("from_demo"), files)
    if given["env"] and (for_atari := [key for key in typed if key.startswith("search.")]):
        raise UserError(f"{for_atari[0]}= is for Atari games, and cannot be used with env=.")
    content = compose.composed("explore", compose.defaults_of(ExploreConfig), typed, files)
    for key in TrainConfig.model_fields.keys() - ExploreConfig.model_fields.keys():
        content.pop(key, None)  # the game's settings for `train`
    config = compose.validated(ExploreConfig, content, given)
    own = files.own.get(("game", typed["game"]), {}).get("search", {})
    named = [*typed, *(f"search.{key}" for key in own)]
    if config.search.cells == "auto" and "search.cells" not in named:
        # Screen cells were the default in earlier releases, whose commands and searches go on.
        on_disk = store.cells_of(Path(f"{_out(config)}.search"))
        if on_disk == "screen" or any(key.startswith("search.screen_") for key in named):
            return config.replaced({"search.cells": "screen"})
    return config


def _out(config: ExploreConfig) -> Path:
    return Path(config.out or f"{config.game}.demo")


def explore(
    config: ExploreConfig,
    world: World,
    callbacks: Sequence[Callback] = (),
    guide: Guide | None = None,
    display: Display | None = None,
) -> ExploreResult:
    """Rank 0 keeps the archive and calls the callbacks; the other ranks only run its rollouts."""
    cv2.setNumThreads(0)
    if config.env:
        return observed.explore(config, world, callbacks, display)
    with ExitStack() as resources:
        prepared: list[Search] = []
        world.on_first_rank(lambda: prepared.append(Search(config, callbacks, guide, resources)))
        pool = RolloutPool(config.game, config.search, config.processes or world.cores, world)
        resources.callback(pool.close)
        stop = resources.enter_context(stop_requests())
        if not prepared:
            pool.serve()

        def lead() -> ExploreResult:
            with pool.leading():
                return prepared[0].lead(pool, stop, display or Display())

        return world.on_first_rank(lead)


class Search:
    def __init__(
        self,
        config: ExploreConfig,
        callbacks: Sequence[Callback],
        guide: Guide | None,
        resources: ExitStack,
    ) -> None:
        self._config, self._callbacks, self._guide = config, Callbacks(callbacks), guide
        self._start = start = Start(config)
        self._policy = RandomPolicy(start.emulator, config.search, config.seed)
        resources.callback(claim_output(_out(config)).release)
        self._outputs = store.Outputs(_out(config), config.demos)
        cells, max_bytes = make_cells(config.search), config.memory_mb * 10**6
        self._archive = Archive(start.entry, cells, config.search.score_share, max_bytes)
        settings = config.search.model_dump(mode="json")
        # Searches of earlier releases have no such key.
        settings["fields"] = [
            {key: value for key, value in field.items() if value or key != "elsewhere"}
            for field in settings["fields"]
        ]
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
        self._tuner, self._guided_plans = None, list[bytes]()
        self._brancher: Brancher | None = None
        if config.search.cells == "auto":
            survey = Survey(**self._record.survey) if self._record.survey else None
            survey = survey or (guide and guide.survey) or Survey(has_lives=start.has_lives)
            self._tuner = CellTuner(
                survey, config.search, start.emulator, self._archive, start.entry
            )
        self._save()

    def lead(self, pool: RolloutPool, stop: StopRequest, display: Display) -> ExploreResult:
        config, record = self._config, self._record
        survey = self._tuner.survey if self._tuner else None
        display.say(
            f"{'Resuming the search of' if record.frames else 'Searching'} {config.game} with "
            f"{config.search.cells} cells, on {pool.size} processes, in {self._outputs.search}"
        )
        with display:
            ending = self._search(pool, stop, display)
            began = time.monotonic()
            # Where time or turns are counted, a quicker play misses the cells of the slower one.
            own = config.replaced({"shorten": False}) if survey and survey.runs_out else config
            enough = _ENOUGH_TO_GO_ON if self._guide else 1.0
            polisher = Polisher(own, self._start, pool, record.frames, stop, display, enough)
            entries = best_entries(self._archive, config.demos)
            demos = [polisher.demo(entry, self._guided_plans) for entry in entries]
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
            survey.game_config(config.game, config.search) if survey else None,
            survey,
        )

    def _search(self, pool: RolloutPool, stop: StopRequest, display: Display) -> Ending:
        archive, record, tuner = self._archive, self._record, self._tuner
        began, saved_at = time.monotonic() - record.seconds, record.seconds
        earlier_frames = record.frames - self._frames_played(pool)

        def report() -> bool:
            """Also saves, when that is due. Returns whether to go on."""
            nonlocal saved_at
            record.frames = earlier_frames + self._frames_played(pool)
            record.seconds = time.monotonic() - began
            display.show(self._status(), self._share_spent())
            self._callbacks(
                {
                    "frames": record.frames,
                    "seconds": record.seconds,
                    "cells": archive.cell_count,
                    "best_score": archive.best.score,
                    "best_stage": archive.best.stage,
                }
            )
            if record.seconds - saved_at >= 60 * self._config.checkpoint_minutes:
                self._save()
                saved_at = record.seconds
            return self._ending(stop) is None

        if tuner:
            pool.configure(tuner.config)
        if not record.frames:
            self._play_openings(pool, stop)
        while (ending := self._ending(stop)) is None:
            self._play_round(pool)
            record.frames = earlier_frames + self._frames_played(pool)
            if self._brancher:
                self._brancher.review(record.frames)
            starvation.notice(archive, record, tuner.survey if tuner else None)
            if tuner:
                tuner.review(pool, record.frames, self._policy.random)
            if report() and tuner and record.frames >= _SPRINT_AFTER_FRAMES:
                tuner.sprint(pool, self._policy, report)
        self._save()
        self._callbacks.raise_error()
        return ending

    def _play_openings(self, pool: RolloutPool, stop: StopRequest) -> None:
        start, archive = self._start, self._archive
        openings.finish_any_race(start, pool, archive)
        if self._guide and (plans := self._guide.openings(start)):
            self._guided_plans = plans
            if self._guide.branches:
                self._brancher = Brancher(start.entry, plans[0], pool, archive, start.emulator)
            else:
                openings.follow(start.entry, plans, pool, archive)
        elif self._tuner:
            limit = _OPENING_SHARE * (self._config.frame_budget or np.inf)
            openings.hold_each_action(
                start, pool, archive, lambda: pool.frames < limit and not stop.is_set()
            )

    def _play_round(self, pool: RolloutPool) -> None:
        archive, steps = self._archive, self._config.search.rollout_frames // STEP_FRAMES
        self._policy.hold_frames = pool.config.hold_frames
        starts = archive.choose(pool.round_size, self._policy.random)
        plans = [
            self._policy.rollout(_MAX_ROLLOUT_FACTOR * steps, entry.trajectory.actions)
            for entry in starts
        ]
        if self._guide:
            plans = self._guide.steered(starts, plans, steps)
        lengths = [steps * self._stretch(entry) for entry in starts]
        played = self._play(pool, list(map(Attempt, starts, plans, lengths)))
        for _, result in played:
            if self._tuner and result.changes is not None:
                self._tuner.survey.count(result.changes, result.steps)
        if retries := after_near_misses(played, archive, self._policy):
            self._play(pool, retries)
        archive.keep_to_limit()

    def _play(
        self, pool: RolloutPool, attempts: list[Attempt]
    ) -> list[tuple[Attempt, RolloutResult]]:
        results = pool.run([start.task(plan, min_steps) for start, plan, min_steps in attempts])
        played = list(zip(attempts, results, strict=True))
        for (start, plan, _), result in played:
            found = start.children(plan, result)
            self._archive.add(
                start, self._brancher.allowed(start, found) if self._brancher else found
            )
        return played

    def _stretch(self, entry: Entry) -> int:
        """Found cells may miss what is under way, such as a rolling ball, so wait longer for it."""
        survey = self._tuner.survey if self._tuner else None
        tries = entry.times_selected if survey and (survey.runs_out or survey.starved) else 0
        return min(1 + tries // _TRIES_PER_STRETCH, _MAX_STRETCH)

    def _frames_played(self, pool: RolloutPool) -> int:
        guided = self._guide.frames if self._guide else 0
        return pool.frames + self._start.emulator.frames_held + guided

    def _share_spent(self) -> float:
        return self._config.share_spent(self._record.frames, self._record.seconds)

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
            f"{best} | {archive.cell_count:,} cells in {archive.bytes / 1e6:,.0f} MB",
            f"{record.frames:,} frames in {clock(record.seconds)}"
            f" | {record.frames / record.seconds:,.0f} frames/s",
        ]

    def _save(self) -> None:
        self._record.random_state = dict(self._policy.random.bit_generator.state)
        self._record.survey = asdict(self._tuner.survey) if self._tuner else None
        store.save(self._outputs.search, self._record, self._archive)

    def _write(self, demos: list[Demo], ending: Ending) -> dict[Path, Demo]:
        different = {demo.digest: demo for demo in demos}
        if not (different or self._guide) and ending in ("goal", "budget"):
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
