"""Gather all that the page shows of each run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import EvaluateConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.tasks.making import find_spec
from montezuma_backward.errors import UserError
from montezuma_backward.evaluation.agent import Agent
from montezuma_backward.evaluation.episodes import play_episode
from montezuma_backward.evaluation.results import seed_groups, summarise
from montezuma_backward.reporting import footage, plots
from montezuma_backward.reporting.history import History
from montezuma_backward.reporting.success_map import HardPlace, hard_places, success_map

MAX_RUNS = 30
_MAX_DEMOS_SHOWN = 4
_SPARE_FRAMES = 1000


class DemoView(NamedTuple):
    heat_map: bytes
    hard_places: list[tuple[HardPlace, bytes | None]]  # each with the demo's screen there


@dataclass
class Run:
    folder: RunFolder
    history: History
    checkpoint: Checkpoint  # the best
    demos: list[DemoView] = field(default_factory=list)
    results: dict[str, Any] | None = None
    clip: bytes | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: RunFolder) -> "Run":
        return cls(folder, History.read(folder.metrics), Checkpoint.load(folder.path))

    def illustrate(self, episodes: int, trusted_env: str | None = None) -> None:
        """The slow part: it replays the demos and plays the agent."""
        self.checkpoint = self.checkpoint.naming_env(trusted_env)
        demos, rows = self._playable_demos(trusted_env), self.history.places
        env = self.checkpoint.config.env
        for number in range(min(len(rows[0]["places"]), _MAX_DEMOS_SHOWN) if rows else 0):
            places = hard_places(rows, number)
            middles = [(place.first_frame + place.last_frame) // 2 for place in places]
            screens = footage.screens(demos[number], middles, env) if number < len(demos) else {}
            shown = list(zip(places, map(screens.get, middles), strict=True))
            self.demos.append(DemoView(plots.heat_map(success_map(rows, number)), shown))
        if self.checkpoint.has_own_network:
            self.notes.append(
                "A report runs no code that a run names, so it does not play this network."
            )
        elif demos and episodes:
            self._play(max(demos, key=lambda demo: demo.score), episodes)

    def _playable_demos(self, trusted_env: str | None) -> list[Demo]:
        env = self.checkpoint.config.env
        if self.checkpoint.needs_import and env != trusted_env:
            self.notes.append("A report runs no code that a run names. To play it, give --env.")
            return []
        count = len(self.checkpoint.demo["digest"].split())
        try:
            if env:
                find_spec(env)
            return [Demo.load(self.folder.demo(number)) for number in range(count)]
        except UserError as error:
            self.notes.append(f"There are no pictures. {error}")
            return []

    def _play(self, demo: Demo, episodes: int) -> None:
        agent = Agent(self.checkpoint)
        config = EvaluateConfig(
            checkpoint=str(self.folder.path),
            protocol=agent.simulator.default_protocol,
        )
        if not agent.config.curriculum.forward:
            config = config.replaced({"max_episode_frames": demo.frames * 3 // 2 + _SPARE_FRAMES})
        played = [play_episode(agent, config, number) for number in range(episodes)]
        self.results = summarise(played, config, self.checkpoint)
        self.clip = footage.clip(agent, demo)


def grouped(runs: Mapping[str, Run]) -> dict[str, dict[str, History]]:
    """By a label, the histories of runs that differ only in seed. Most groups have one."""
    names, checkpoints = list(runs), [run.checkpoint for run in runs.values()]
    groups = {}
    for group in seed_groups(
        [c.experiment() for c in checkpoints], [c.config.seed for c in checkpoints]
    ):
        first = names[group[0]]
        label = f"{first} and others: {len(group)} seeds" if group[1:] else first
        groups[label] = {names[index]: runs[names[index]].history for index in group}
    return groups


def find_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """A folder that is no run stands for the runs directly in it, such as a sweep's."""
    folders: dict[Path, RunFolder] = {}
    for path in paths:
        if not (found := RunFolder(path).runs()):
            raise UserError(f"There is no run in {path}: no metrics.jsonl. Give a run's folder.")
        folders |= {folder.path.resolve(): folder for folder in found}
    if len(folders) > MAX_RUNS:
        raise UserError(f"That is {len(folders)} runs, and a report takes {MAX_RUNS}. Name fewer.")
    return list(folders.values())
