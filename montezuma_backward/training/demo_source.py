"""Find and load the demo that a config names."""

from dataclasses import replace
from pathlib import Path

from montezuma_backward.config import TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.errors import UserError
from montezuma_backward.files import bundled


def demo_path(config: TrainConfig) -> Path:
    if config.demo is None:
        if config.default_demo is None:
            raise UserError(f"No demo of {config.game} comes with the package. Give demo=FILE.")
        return bundled("demos") / config.default_demo
    named = map(Path, [config.demo] if isinstance(config.demo, str) else config.demo)
    paths = [
        file
        for path in named
        for file in (sorted(path.glob("*.demo")) if path.is_dir() else [path])
    ]
    if len(paths) != 1:
        raise UserError(f"demo= names {len(paths)} demo files, and a run trains on one. Name one.")
    return paths[0]


def load_demo(config: TrainConfig) -> Demo:
    demo = Demo.load(demo_path(config), config.game)
    if config.demo_until_score is not None:
        demo = demo.until_score(config.demo_until_score)
    # Training takes its states from its own replay; these would only be sent to every worker.
    return replace(demo, checkpoints={})
