"""Show how training is going: a live display on a terminal, plain lines anywhere else."""

from collections import deque
from datetime import timedelta
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from montezuma_backward.config import TrainConfig
from montezuma_backward.training.metrics import Row

_LINE_SECONDS = 10
_SPEED_ROWS = 20
# Bringing the starting point to 0 takes about this share of a run, and mastery the rest.
_CURRICULUM_SHARE = 0.9


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e10))))


class Progress:
    def __init__(self, config: TrainConfig, last_start: int, frames: int, seconds: float) -> None:
        self._config, self._last_start = config, last_start
        self._recent = deque([(frames, seconds)], maxlen=_SPEED_ROWS)
        self._next_line = 0.0
        console = Console()
        self._live = Live(console=console, auto_refresh=False) if console.is_interactive else None

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def show(self, row: Row) -> None:
        self._recent.append((row["frames"], row["seconds"]))
        frames, seconds = self._recent[0]
        speed = (row["frames"] - frames) / (row["seconds"] - seconds)
        covered = 1 - row["starting_point"] / self._last_start if self._last_start else 1.0
        parts = [
            f"{row['frames']:,} frames in {clock(row['seconds'])}",
            f"{speed:,.0f} frames/s",
            f"starting point {row['starting_point']:,} of {self._last_start:,}",
            f"success {row['success_rate']:.0%}",
            f"time left {self._time_left(row, speed, covered)}",
        ]
        if self._live:
            lines = Text(" | ".join(parts[2:4]) + "\n" + " | ".join([*parts[:2], parts[4]]))
            self._live.update(Group(lines, ProgressBar(1, covered, width=60)), refresh=True)
        elif row["seconds"] >= self._next_line:
            print(" | ".join(parts), flush=True)
            self._next_line = row["seconds"] + _LINE_SECONDS

    def _time_left(self, row: Row, speed: float, covered: float) -> str:
        config, budgets = self._config, []
        if config.total_frames:
            budgets.append((config.total_frames - row["frames"]) / speed)
        if config.max_minutes:
            budgets.append(60 * config.max_minutes - row["seconds"])
        if budgets:
            return clock(max(min(budgets), 0))
        mastery = min((row["power_on_rate"] or 0) / config.curriculum.mastery_rate, 1)
        # Episodes lengthen as the start moves back, so cost grows with the square of the distance.
        done = _CURRICULUM_SHARE * covered**2 + (1 - _CURRICULUM_SHARE) * mastery
        if not (config.stops_when_mastered and config.curriculum.enabled) or done < 0.02:
            return "unknown"
        return f"roughly {clock(row['seconds'] * (1 - done) / done)}"
