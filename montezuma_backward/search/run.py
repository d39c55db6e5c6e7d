"""A search from its config to its demos."""

import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

import cv2
import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.display import Display, clock
from montezuma_backward.distributed import World
from montezuma_backward.emulator import ALE_VERSION
from montezuma_backward.errors import UserError
from montezuma_backward.files import claim_output
from montezuma_backward.search import store
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.console import STEP_FRAMES
from montezuma_backward.search.crew import Crew
from montezuma_backward.search.dice import Dice
from montezuma_backward.search.outputs import Outputs
from montezuma_backward.search.picks import best_ways
from montezuma_backward.search.polish import Polisher
from montezuma_backward.search.start import Start
from montezuma_backward.signals import stop_requests

Ending = Literal["goal", "budget", "signal"]

_LAPS = 8  # the most that a pause in the game lengthens a rollout
_RULE_KEYS = ("cells", "keep_lives", "avoid_penalties")
_CELL_KEYS = {
    "screen": ("screen_width", "screen_height", "screen_shades"),
    "ram": ("fields", "timed"),
}


class Outcome(NamedTuple):
    ending: Ending
    frames: int
    seconds: float
    polish_frames: int
    polish_seconds: float
    demos: dict[Path, Demo]
    warnings: list[str]


def explore(config: ExploreConfig, world: World) -> Outcome | None:
    """Rank 0 keeps the archive and gets the outcome; the other ranks only run its errands."""
    cv2.setNumThreads(0)
    with ExitStack() as resources:
        prepared: list[Search] = []
        world.on_first_rank(lambda: prepared.append(Search(config, resources)))
        crew = Crew(config.game, config.search, config.processes or world.cores, world)
        resources.enter_context(crew)
        stop = resources.enter_context(stop_requests())
        if not prepared:
            crew.serve()

        def lead() -> Outcome:
            with crew.leading():
                return prepared[0].lead(crew, stop)

        return world.on_every_rank(lambda: lead() if prepared else None)


class Search:
    def __init__(self, config: ExploreConfig, resources: ExitStack) -> None:
        self._config = config
        self._start = start = Start(config)
        self._dice = Dice(start.console, config.search, config.seed)
        out = Path(config.out or f"{config.game}.demo")
        resources.callback(claim_output(out).release)
        self._outputs = Outputs(out, config.demos)
        cells, max_bytes = make_cells(config.search), config.memory_mb * 10**6
        self._archive = Archive(start.way, cells, config.search.score_share, max_bytes)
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
            self._dice.random.bit_generator.state = self._record.random_state
        self._outputs.refuse_if_foreign(self._record.written)
        self._save()

    def lead(self, crew: Crew, stop: Event) -> Outcome:
        config, record = self._config, self._record
        print(
            f"{'Resuming the search of' if record.frames else 'Searching'} {config.game} with "
            f"{config.search.cells} cells, on {crew.size} processes, in {self._outputs.search}",
            flush=True,
        )
        with Display() as display:
            ending = self._search(crew, stop, display)
            began = time.monotonic()
            polisher = Polisher(config, self._start, crew, record.frames, stop, display)
            demos = [polisher.demo(way) for way in best_ways(self._archive, config.demos)]
        ending = "signal" if stop.is_set() else ending
        polishing = (polisher.frames, time.monotonic() - began)
        written = self._write(demos, ending)
        warnings = polisher.warnings + (demos[0].warnings if demos else [])
        return Outcome(ending, record.frames, record.seconds, *polishing, written, warnings)

    def _search(self, crew: Crew, stop: Event, display: Display) -> Ending:
        config, archive, record = self._config, self._archive, self._record
        steps = config.search.rollout_frames // STEP_FRAMES
        began, saved_at = time.monotonic() - record.seconds, record.seconds
        while (ending := self._ending(stop)) is None:
            starts = archive.choose(crew.round_size, self._dice.random)
            plans = [(way, self._dice.rollout(_LAPS * steps, way.trail.actions)) for way in starts]
            reports = crew.run([way.errand(plan, steps) for way, plan in plans])
            for (way, plan), report in zip(plans, reports, strict=True):
                archive.add(way, way.onward(plan, report))
                record.frames += STEP_FRAMES * report.steps
            archive.keep_to_limit()
            record.seconds = time.monotonic() - began
            display.show(self._status(), self._share_spent())
            if record.seconds - saved_at >= 60 * config.checkpoint_minutes:
                self._save()
                saved_at = record.seconds
        self._save()
        return ending

    def _share_spent(self) -> float:
        by_frames = self._record.frames / (self._config.frame_budget or np.inf)
        return max(by_frames, self._record.seconds / 60 / (self._config.max_minutes or np.inf))

    def _ending(self, stop: Event) -> Ending | None:
        if self._config.is_goal(self._archive.best.stage, self._archive.best.score):
            return "goal"
        if self._share_spent() >= 1:
            return "budget"
        return "signal" if stop.is_set() else None

    def _status(self) -> list[str]:
        archive, record, stage_name = self._archive, self._record, self._config.search.stage_name
        best = f"best score {archive.best.score:,.10g}"
        best += f", {stage_name} {archive.best.stage}" if stage_name else ""
        return [
            f"{best} | {len(archive.ways):,} cells in {archive.bytes / 1e6:,.0f} MB",
            f"{record.frames:,} frames in {clock(record.seconds)}"
            f" | {record.frames / record.seconds:,.0f} frames/s",
        ]

    def _save(self) -> None:
        self._record.random_state = dict(self._dice.random.bit_generator.state)
        store.save(self._outputs.search, self._record, self._archive)

    def _write(self, demos: list[Demo], ending: Ending) -> dict[Path, Demo]:
        different = {demo.digest: demo for demo in demos}
        if not different and ending != "signal":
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
