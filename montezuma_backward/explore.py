"""Search for a demo: return to rarely seen states of the game, and play on at random.

Examples:
  python -m montezuma_backward.explore game=breakout out=breakout.demo max_minutes=2
  python -m montezuma_backward.explore game=montezuma out=level-1.demo stop_at_stage=1
  python -m montezuma_backward.explore game=montezuma from_demo=level-1.demo out=longer.demo
  python -m montezuma_backward.explore env=MiniGrid-MultiRoom-N6-v0 out=rooms/a.demo demos=10
  mpirun -n 8 python -m montezuma_backward.explore game=pitfall total_frames=2e7 demos=3

The same command resumes a stopped search. A game's config changes some of the defaults below.
"""

import shlex
from textwrap import indent

import yaml

from montezuma_backward.config.compose import as_texts, help_text, split_arguments
from montezuma_backward.config.files import ConfigFiles, take_flags
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.display import clock
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.run import ExploreResult, explore, explore_config


def read_arguments(arguments: list[str]) -> ExploreConfig:
    flags, arguments = take_flags(arguments)
    return explore_config(split_arguments(arguments), ConfigFiles(flags.config_dir))


def farewell(result: ExploreResult) -> str:
    config = result.config
    headline = {
        "goal": "The goal is reached",
        "budget": "The budget is spent" + (", short of the goal," if config.has_goal else ""),
        "signal": "Stopped and saved",
    }[result.ending]
    lines = [f"{headline} after {result.frames:,} frames and {clock(result.seconds)}."]
    if result.ending == "signal":
        lines += ["The same command goes on, and ends by polishing the demo."]
    elif not config.env:
        lines += [
            f"Polishing took {clock(result.polish_seconds)}, with {result.polish_frames:,} "
            "frames. With a larger budget or goal, the same command goes on."
        ]
    for path, demo in result.demos.items():
        lines += [f"Wrote {path}: {demo.score:,.10g} points in {demo.frames:,} frames."]
    if result.game_config:
        text = yaml.safe_dump(result.game_config, sort_keys=False, default_flow_style=None)
        lines += [f"What it found, to keep as FOLDER/game/{config.game}.yaml for --config-dir:"]
        lines += [indent(text.rstrip(), "  ")]
    lines += [f"Warning: {warning}" for warning in result.warnings]
    if result.ending != "signal" and not config.env and len(result.demos) < config.demos:
        lines += ["No other trajectory differs enough from these."]
    for path in list(result.demos)[:1]:
        train = f"python -m montezuma_backward.train demo={shlex.quote(str(path))}"
        if config.env:
            train += f" env={shlex.quote(config.env)}"
        if config.reset_options:
            train += " " + shlex.quote(f"reset_options={as_texts({'': config.reset_options})['']}")
        lines += ["To train on it:", f"  {train}"]
    return "\n".join(lines)


def main(arguments: list[str], world: World) -> None:
    config = world.on_first_rank(lambda: read_arguments(arguments))
    result = explore(config, world)
    if world.rank == 0:
        print(farewell(result))


if __name__ == "__main__":
    run_command(main, help_text(__doc__, ExploreConfig))
