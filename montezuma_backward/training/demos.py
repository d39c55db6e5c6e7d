"""Find and load the demos that a config names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from montezuma_backward.config import TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.importing import is_recording
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import bundled, or_bundled

MAX_DEMOS = 100


def demo_paths(config: TrainConfig) -> list[Path]:
    if config.demo is None:
        if config.default_demo is None:
            raise UserError(f"No demo of {config.game} comes with the package. Give demo=FILE.")
        return [bundled("demos") / config.default_demo]
    names = [config.demo] if isinstance(config.demo, str) else config.demo
    paths = [
        file
        for path in (or_bundled(name, "demos") for name in names)
        for file in (
            sorted(path.glob("*.demo")) if path.is_dir() and not is_recording(path) else [path]
        )
    ]
    if not 1 <= len(paths) <= MAX_DEMOS:
        raise UserError(f"demo= names {len(paths)} demo files. Name 1 to {MAX_DEMOS}.")
    return paths


def load_demos(config: TrainConfig) -> list[Demo]:
    demos = [demo for path in demo_paths(config) for demo in simulator_for(config).load_demos(path)]
    if config.max_demos:
        demos = sorted(demos, key=lambda demo: demo.frames)[: config.max_demos]
    if len(demos) > MAX_DEMOS:
        raise UserError(
            f"demo= has {len(demos)} episodes. Import them, and name up to {MAX_DEMOS}."
        )
    score = config.demo_until_score
    return demos if score is None else [demo.until_score(score) for demo in demos]


def summary(demos: Sequence[Demo], goal: Goal | None = None) -> dict[str, Any]:
    """What a checkpoint says of its demos: one digest for all, and the facts of the best."""
    best = max(demos, key=lambda demo: demo.score)
    facts = {name: getattr(best, name) for name in ("frames", "score", "origin")}
    facts |= {"goal": list(goal)} if goal else {}
    return {"digest": " ".join(demo.digest for demo in demos), **facts}
