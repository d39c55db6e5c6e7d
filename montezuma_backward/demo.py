"""Inspect, verify and convert demos. Files from 2018 are accepted everywhere.

Examples:
  python -m montezuma_backward.demo info demos/montezuma-first-room.demo
  python -m montezuma_backward.demo verify MontezumaRevenge.demo --json
  python -m montezuma_backward.demo convert old.demo --game pitfall --out pitfall.demo
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.cli.boundary import run_command
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.replay import ReplayError
from montezuma_backward.distributed import World
from montezuma_backward.emulator import FRAMES_PER_SECOND
from montezuma_backward.errors import UserError
from montezuma_backward.files import user_path


def facts(demo: Demo) -> dict[str, Any]:
    paying = np.flatnonzero(demo.rewards > 0)
    return {
        "game": demo.game,
        "frames": demo.frames,
        "seconds": round(demo.frames / FRAMES_PER_SECOND, 1),
        "score": demo.score,
        "positive_rewards": len(paying),
        "negative_rewards": int((demo.rewards < 0).sum()),
        "last_reward_frame": int(paying[-1]) + 1 if paying.size else None,
        "lives_lost": None if demo.lives is None else int((np.diff(demo.lives) < 0).sum()),
        "checkpoints": len(demo.checkpoints),
        "patches": len(demo.patches),
        "origin": demo.origin,
        "warnings": demo.warnings,
    }


def show_warnings(demo: Demo) -> None:
    for warning in demo.warnings:
        print(f"Warning: {warning}")


def info(options: argparse.Namespace) -> None:
    """Describe a demo."""
    demo = Demo.load(options.file, options.game)
    if options.json:
        print(json.dumps(facts(demo)))
        return
    for name, value in facts(demo).items():
        if name != "warnings" and value is not None:
            text = f"{value:,.10g}" if isinstance(value, int | float) else repr(value)[1:-1]
            print(f"{name.replace('_', ' '):18}{text}")
    show_warnings(demo)


def verify(options: argparse.Namespace) -> None:
    """Replay a demo from power-on and check every reward."""
    try:
        demo = Demo.load(options.file, options.game).verify()
    except ReplayError as error:
        if options.json:
            print(json.dumps(error.facts | {"verified": False}))
        raise
    if options.json:
        print(json.dumps(facts(demo) | {"verified": True}))
        return
    print(f"Verified: {demo.game}, {demo.score:,.10g} points in {demo.frames:,} frames.")
    show_warnings(demo)


def convert(options: argparse.Namespace) -> None:
    """Verify a demo and write it in today's format, with fresh checkpoints."""
    out = user_path(options.out or f"{options.file.stem}-converted.demo")
    if out.exists() and not options.force:
        raise UserError(f"{out} exists. Give another --out, or --force to replace it.")
    demo = Demo.load(options.file, options.game).verify()
    demo.save(out)
    print(f"Wrote {out}: {demo.game}, {demo.score:,.10g} points in {demo.frames:,} frames.")
    show_warnings(demo)


def make_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "python -m montezuma_backward.demo", description=__doc__, formatter_class=layout
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (info, verify, convert):
        sub = commands.add_parser(
            command.__name__, help=command.__doc__, description=command.__doc__
        )
        sub.set_defaults(command=command)
        sub.add_argument("file", type=Path, metavar="FILE")
        sub.add_argument("--game", help="the game, where the file does not say")
        if command is convert:
            sub.add_argument("--out", "-o", type=Path, help="default: NAME-converted.demo, here")
            sub.add_argument("--force", action="store_true", help="replace --out if it exists")
        else:
            sub.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def main(arguments: list[str], world: World) -> None:
    options = make_parser().parse_args(arguments)
    world.on_first_rank(lambda: options.command(options))


if __name__ == "__main__":
    run_command(main)
