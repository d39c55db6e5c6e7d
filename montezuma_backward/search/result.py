"""What a search returns."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from montezuma_backward.demos.demo import Demo
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.survey import Survey

Ending = Literal["goal", "budget", "signal", "callback"]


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
    game_config: dict[str, Any] | None = None  # what `cells=auto` found
    survey: Survey | None = None
