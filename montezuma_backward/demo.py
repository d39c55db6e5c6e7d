"""Inspect, verify, convert, trim, render, import and export demos.

Examples:
  python -m montezuma_backward.demo info montezuma-first-room
  python -m montezuma_backward.demo verify MontezumaRevenge.demo --json
  python -m montezuma_backward.demo convert old.demo --game pitfall --out pitfall.demo
  python -m montezuma_backward.demo trim long.demo --score 5900 --out short.demo
  python -m montezuma_backward.demo render short.demo --out short.gif --speed 2
  python -m montezuma_backward.demo import play.npz --game breakout --out play.demo
  python -m montezuma_backward.demo import door-v0_demos.pickle --game adroit_door --out door/a.demo
  python -m montezuma_backward.demo export montezuma-level-1 --minari montezuma/searched-v0
"""

import argparse
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.demos import hazards, trajectories
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.importing import env_named, import_episodes
from montezuma_backward.demos.minari_datasets import check_new_id, export_demos
from montezuma_backward.demos.replay import ReplayError
from montezuma_backward.envs.atari.emulator import FRAMES_PER_SECOND
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.files import user_path
from montezuma_backward.runtime.mpi import World


def facts(demo: Demo) -> dict[str, Any]:
    paying = np.flatnonzero(demo.rewards > 0)
    return {
        "game": demo.game,
        "mode": demo.mode,
        "difficulty": demo.difficulty,
        "seed": None if demo.is_atari else demo.seed,
        "frames": demo.frames,
        "seconds": round(demo.frames / FRAMES_PER_SECOND, 1) if demo.is_atari else None,
        "score": demo.score,
        "positive_rewards": len(paying),
        "negative_rewards": int((demo.rewards < 0).sum()),
        "last_reward_frame": int(paying[-1]) + 1 if paying.size else None,
        "longest_wait_frames": hazards.longest_wait(demo.rewards)[1],
        "action_changes": int(np.diff(demo.actions.reshape(demo.frames, -1), axis=0).any(1).sum()),
        "lives_lost": None if demo.lives is None else len(hazards.lost_life_frames(demo.lives)),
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
    if demo.lives is None and demo.is_atari:
        demo = replace(demo, lives=demo.verify().lives)
    if options.json:
        print(json.dumps(facts(demo)))
        return
    for name, value in facts(demo).items():
        if name != "warnings" and value is not None:
            text = f"{value:,.10g}" if isinstance(value, int | float) else repr(value)[1:-1]
            print(f"{name.replace('_', ' '):21}{text}")
    show_warnings(demo)


def verify(options: argparse.Namespace) -> None:
    """Replay a demo from the game's start and check every reward."""
    try:
        demo = Demo.load(options.file, options.game).verify(env_named(options.game))
    except ReplayError as error:
        if options.json:
            print(json.dumps(error.facts | {"verified": False}))
        raise
    if options.json:
        print(json.dumps(facts(demo) | {"verified": True}))
        return
    print(f"Verified: {demo.game}, {demo.score:,.10g} points in {demo.frames:,} frames.")
    show_warnings(demo)


def _new_file(path: Path | str, options: argparse.Namespace) -> Path:
    path = user_path(path)
    if path.exists() and not options.force:
        raise UserError(f"{path} exists. Give another --out, or --force to replace it.")
    return path


def _write(demo: Demo, out: Path, game: str | None) -> None:
    demo = demo.verify(env_named(game))
    demo.save(out)
    print(f"Wrote {out}: {demo.game}, {demo.score:,.10g} points in {demo.frames:,} frames.")
    show_warnings(demo)


def convert(options: argparse.Namespace) -> None:
    """Verify a demo and write it in today's format, with fresh checkpoints."""
    out = _new_file(options.out or f"{options.file.stem}-converted.demo", options)
    _write(Demo.load(options.file, options.game), out, options.game)


def trim(options: argparse.Namespace) -> None:
    """Cut a demo's end off. Its start stays: a demo begins where the game does."""
    out = _new_file(options.out or f"{options.file.stem}-trimmed.demo", options)
    demo = Demo.load(options.file, options.game)
    if options.frame is None:
        demo = demo.until_score(options.score)
    elif options.frame > demo.frames:
        raise UserError(f"The demo has only {demo.frames:,} frames. Give a smaller --frame.")
    else:
        demo = demo.until_frame(options.frame)
    _write(replace(demo, origin=f"{demo.origin}; trimmed".removeprefix("; ")), out, options.game)


def render(options: argparse.Namespace) -> None:
    """Make a video of a demo, and draw a contact sheet with its score over time."""
    from montezuma_backward.demos.render import render_demo  # loads FFmpeg

    out = Path(options.out or f"{options.file.stem}.mp4")
    if out.suffix.lower() not in (".mp4", ".gif", ".png"):
        raise UserError(f"--out must end in .mp4, .gif or .png, and {out.name} does not.")
    video = None if out.suffix.lower() == ".png" else _new_file(out, options)
    sheet: Path | None = user_path(out.with_suffix(".png")) if video else _new_file(out, options)
    if sheet and sheet.exists() and not options.force:
        print(f"{sheet} exists, so no contact sheet is drawn. --force replaces it.")
        sheet = None
    render_demo(
        Demo.load(options.file, options.game), video, sheet, options.speed, env_named(options.game)
    )
    print("Wrote", " and ".join(str(path) for path in (video, sheet) if path))


def import_(options: argparse.Namespace) -> None:
    """Make a demo of each episode of an .npz, .npy, JSON or CSV file, or a Minari dataset."""
    out = _new_file(options.out or f"{options.file.absolute().stem}-imported.demo", options)
    settings = (options.frame_skip, options.full_action_space, options.partial)
    episodes = import_episodes(
        options.file, options.game, *settings, options.mode, options.difficulty
    )
    if trajectories.is_trajectory_list(
        options.file
    ):  # some are expected to fail, as physics changes
        kept = trajectories.kept_demos(options.file, episodes)
        episodes = [episode for episode in episodes if episode.demo in kept]
    if len(episodes) == 1 and episodes[0].demo is None:
        raise UserError(f"Cannot use {options.file}. {episodes[0].note}")
    numbered = [out.with_stem(f"{out.stem}-{n}") for n in range(2, len(episodes) + 1)]
    paths = [_new_file(path, options) for path in (out, *numbered)]
    for number, (path, (demo, note)) in enumerate(zip(paths, episodes, strict=True), 1):
        print(f"Episode {number}: {note}" if numbered else note)
        if demo:
            demo.save(path)
            print(
                f"Wrote {path}: {demo.game}, {demo.score:,.10g} points in {demo.frames:,} frames."
            )
            show_warnings(demo)
    if failed := sum(demo is None for demo, _ in episodes):
        raise UserError(
            f"{failed} of the {len(episodes)} episodes gave no demo, for the reasons above."
        )


def export(options: argparse.Namespace) -> None:
    """Write demos of one game as a Minari dataset."""
    check_new_id(options.minari)
    demos = [
        demo for file in (options.file, *options.more) for demo in Demo.load_all(file, options.game)
    ]
    print(f"Wrote {export_demos(demos, options.minari)}: {len(demos)} episodes.")


def positive_number(text: str) -> int:
    """Also takes 5,900 and 5e3."""
    number = float(re.sub(r",(?=\d{3}\b)", "", text))
    if not (number > 0 and number.is_integer()):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(number)


def make_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "python -m montezuma_backward.demo", description=__doc__, formatter_class=layout
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    subs = {}
    for command in (info, verify, convert, trim, render, import_, export):
        sub = subs[command] = commands.add_parser(
            command.__name__.rstrip("_"), help=command.__doc__, description=command.__doc__
        )
        sub.set_defaults(command=command)
        sub.add_argument("file", type=Path, metavar="FILE")
        sub.add_argument("--game", help="the game or environment, where the file does not say")
    for command in (info, verify):
        subs[command].add_argument("--json", action="store_true", help="print one JSON object")
    for command, meaning in (
        (convert, "default: NAME-converted.demo, here"),
        (trim, "default: NAME-trimmed.demo, here"),
        (import_, "further episodes go to OUT-2 and so on; default: NAME-imported.demo, here"),
        (render, "a .mp4 or .gif, with the sheet beside it, or a .png alone; default: NAME.mp4"),
    ):
        subs[command].add_argument("--out", "-o", type=Path, help=meaning)
        subs[command].add_argument("--force", action="store_true", help="replace existing files")
    end = subs[trim].add_mutually_exclusive_group(required=True)
    end.add_argument("--frame", type=positive_number, help="keep this many frames")
    end.add_argument("--score", type=positive_number, help="keep it up to its first such score")
    subs[render].add_argument(
        "--speed", type=positive_number, default=1, help="play this many times as fast"
    )
    for flag, meaning in (
        (
            "--full-action-space",
            "its actions are of the 18-action set, if rewards do not show that",
        ),
        ("--partial", "keep the part that replays of an episode that departs"),
    ):
        subs[import_].add_argument(flag, action="store_true", default=None, help=meaning)
    subs[import_].add_argument(
        "--frame-skip", type=positive_number, help="frames that each action lasts"
    )
    for name in ("mode", "difficulty"):
        subs[import_].add_argument(f"--{name}", type=int, help=f"ALE's {name}, if not the default")
    subs[export].add_argument("more", type=Path, nargs="*", metavar="FILE")
    subs[export].add_argument("--minari", required=True, metavar="ID", help="such as mine/pong-v0")
    return parser


def main(arguments: list[str], world: World) -> None:
    options = make_parser().parse_args(arguments)
    world.on_first_rank(lambda: options.command(options))


if __name__ == "__main__":
    run_command(main)
