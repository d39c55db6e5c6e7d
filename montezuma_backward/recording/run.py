"""A recording from its config to its demo."""

import itertools
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pygame

from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari.emulator import FRAMES_PER_SECOND
from montezuma_backward.envs.atari.simulator import check_same_variant
from montezuma_backward.errors import UserError
from montezuma_backward.recording.autosave import Autosave
from montezuma_backward.recording.config import RecordConfig
from montezuma_backward.recording.controls import Controls
from montezuma_backward.recording.player import Player
from montezuma_backward.recording.tape import Tape
from montezuma_backward.recording.window import Window
from montezuma_backward.runtime.desktop import open_display
from montezuma_backward.runtime.files import claim_output
from montezuma_backward.runtime.signals import stop_requests


def _back_up(path: Path) -> Path:
    """A rewind would otherwise destroy the only copy."""
    copies = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    backup = shutil.copyfile(path, next(copy for copy in copies if not copy.exists()))
    print(f"The demo as it was is kept in {backup}.", flush=True)
    return backup


def starting_demo(config: RecordConfig) -> Demo:
    asked = config.model_dump(include={"mode", "difficulty"}, exclude_none=True)
    if not config.from_demo:
        return Demo.from_actions(config.game, [], **asked)
    demo = Demo.load(config.from_demo, config.game)
    check_same_variant(demo, replace(demo, **asked).emulator_at(0), "the recording")
    return demo


def record(config: RecordConfig, out: Path) -> Demo:
    """Returns the demo as it was saved; one with no frames is not."""
    in_place = bool(config.from_demo and out.exists() and out.samefile(config.from_demo))
    if out.is_file() and not in_place:
        raise UserError(
            f"{out} exists. Give another out=, or name it in from_demo= too to play on from it."
        )
    game, start = config.game, starting_demo(config)
    with ExitStack() as resources:
        resources.callback(pygame.quit)
        open_display("let `explore` find a demo")
        controls = Controls(config.keys, config.gamepad)
        resources.callback(claim_output(out).release)
        tape = Tape(start)
        backup = _back_up(out) if in_place else None
        origin = "played in the recorder"
        origin += f", on from a demo ({start.origin})" if start.origin not in ("", origin) else ""
        autosave = Autosave(tape, out, origin, config.save_seconds, backup)
        resources.callback(autosave.finish)
        stop = resources.enter_context(stop_requests())

        window = Window(f"Recording {game}: {out.name}", config.zoom, config.keys)
        player, clock = Player(tape, config.step_frames), pygame.time.Clock()
        while not (stop.is_set() or "quit" in controls.pressed):
            controls.read()
            player.tick(controls.held, controls.pressed)
            autosave.tick()
            notice = f"Not saved: {autosave.problem}" if autosave.problem else player.notice
            window.draw(tape.screen(), player.figures, notice)
            clock.tick(FRAMES_PER_SECOND)
        if not tape.check():
            print(f"Warning: The play after frame {tape.frames:,} did not replay, and is gone.")
    return tape.demo(origin)
