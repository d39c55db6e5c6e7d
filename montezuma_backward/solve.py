"""From a game's name to an agent: learn the game, search for a demo, train, and go round again.

Examples:
  python -m montezuma_backward.solve game=venture
  mpirun -n 8 python -m montezuma_backward.solve game=hero total_frames=1e8
  python -m montezuma_backward.solve env=MountainCarContinuous-v0
  python -m montezuma_backward.solve demo=mine.demo max_minutes=30
  python -m montezuma_backward.solve run_dir=runs/first total_frames=4e7     (resumes runs/first)
  python -m montezuma_backward.solve --config-dir runs/first/configs game=venture

It also takes explore's search.* keys, and train's sections, such as ppo.clip=0.1.
"""

import shlex

from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config.compose import help_text, split_arguments
from montezuma_backward.config.files import ConfigFiles, take_flags
from montezuma_backward.envs.tasks.making import is_plain_id
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.display import clock
from montezuma_backward.runtime.mpi import World
from montezuma_backward.solving.config import SolveConfig, SolveResult
from montezuma_backward.solving.run import solve


def print_farewell(result: SolveResult) -> None:
    folder, command = shlex.quote(str(result.run_dir)), "  python -m montezuma_backward"
    endings = {"budget": "The budget is spent", "mastered": "The agent has mastered the task"}
    headline, env = endings.get(result.ending, "Stopped and saved"), result.config.env
    named = f" env={shlex.quote(env)}" if env and not is_plain_id(env) else ""
    lines = [f"{headline} after {result.frames:,} frames and {clock(result.seconds)}."]
    if result.demo_score is None:
        lines += ["The search has no demo yet, so the agent is untrained."]
        lines += ["If a larger budget finds none, `record` one and give it as demo=."]
    else:
        lines += [f"Best demo: {result.demo_score:,.10g} points."]
        if result.best_evaluation is not None:
            best = format(result.best_evaluation, ".0%" if result.rates_success else ",.0f")
            lines[-1] += f" Best agent: {best}, in the few episodes that chose it."
        lines += [
            "To score it on fresh episodes:",
            f"{command}.evaluate checkpoint={folder}{named}",
        ]
        lines += ["To see what it has learned:", f"{command}.report {folder}"]
    more = f" total_frames={2 * result.frames} max_minutes=null" * (result.ending == "budget")
    more += " stop_when_mastered=false" * (result.ending == "mastered")
    again = f"{command}.solve run_dir={folder}{named}{more}"
    if env and not RunFolder(result.run_dir).resumable():
        lines, again = lines[:1], f"  the same command, with run_dir={folder}"
    print(*lines, "To go on:", again, sep="\n", flush=True)


def main(arguments: list[str], world: World) -> None:
    flags, arguments = world.on_first_rank(lambda: take_flags(arguments))
    keys, files = world.on_first_rank(
        lambda: (split_arguments(arguments), ConfigFiles(flags.config_dir))
    )
    result = solve(keys, files, world, on_slow_stop=print_farewell)
    if world.rank == 0:
        print_farewell(result)


if __name__ == "__main__":
    run_command(main, help_text(__doc__, SolveConfig))
