"""How far a run has got, and what `train` returns of it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.loggers.logger import Row

Ending = Literal["mastered", "budget", "signal", "callback"]


@dataclass
class TrainingState:
    """The same on every rank."""

    updates: int = 0
    frames: int = 0
    seconds: float = 0.0
    schedule_progress: float = 0.0  # of the schedules, from 0 to 1
    best: float | None = None  # best.pt's evaluation score, or else its `power_on_rate`
    evaluation_due_at: int | None = None  # in frames; 0 to evaluate before the next update
    evaluation_frames: int = 0  # of `frames`
    evaluation_episode_frames: int = 0  # the mean in the last evaluation; 0 before the first


@dataclass(frozen=True)
class TrainResult:
    run_dir: Path
    ending: Ending
    frames: int
    seconds: float
    starting_point: int
    power_on_rate: float | None
    best_evaluation: float | None
    config: TrainConfig = field(repr=False)
    demo: Demo = field(repr=False)  # the one with the best score
    signal: int | None = field(default=None, repr=False)  # the one that asked for a stop
    rates_success: bool = field(default=False, repr=False)  # `best_evaluation` is a success rate

    @property
    def metrics(self) -> list[Row]:
        """Every row of the run's `metrics.jsonl`."""
        return list(map(json.loads, RunFolder(self.run_dir).metrics.read_bytes().splitlines()))
