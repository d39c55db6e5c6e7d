"""Record a demo by hand, in a window, with a keyboard or a gamepad.

Examples:
  python -m montezuma_backward.record game=montezuma out=mine.demo
  python -m montezuma_backward.record from_demo=mine.demo out=mine.demo    (plays on from its end)
  python -m montezuma_backward.record game=pong keys.fire=x 'keys.rewind=[z,left ctrl]'
"""

import shlex
from pathlib import Path

from montezuma_backward.config import compose
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.envs import games
from montezuma_backward.recording.config import RecordConfig
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.desktop import require_pygame
from montezuma_backward.runtime.mpi import World


def read_arguments(arguments: list[str]) -> RecordConfig:
    typed = compose.checked_keys(compose.split_arguments(arguments), RecordConfig)
    given = compose.take_paths(typed, "out", "from_demo")
    given["game"] = games.take_atari(typed, given.get("from_demo"), ConfigFiles()).name
    content = compose.composed("defaults", compose.defaults_of(RecordConfig), typed)
    return compose.validated(RecordConfig, content, given)


def _record(config: RecordConfig) -> None:
    require_pygame()
    from montezuma_backward.recording.run import record

    out = Path(config.out or f"{config.game}.demo")
    demo = record(config, out)
    if not demo.frames:
        print("The recording is empty, so it was not saved.")
        return
    print(f"Wrote {out}: {demo.score:,.10g} points in {demo.frames:,} frames.")
    for warning in demo.warnings:
        print(f"Warning: {warning}")
    print(f"To train on it:\n  python -m montezuma_backward.train demo={shlex.quote(str(out))}")


def main(arguments: list[str], world: World) -> None:
    world.on_first_rank(lambda: _record(read_arguments(arguments)))


def launch() -> None:
    run_command(main, compose.help_text(__doc__, RecordConfig))


if __name__ == "__main__":
    launch()
