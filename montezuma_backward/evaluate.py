"""Score a trained agent from the game's start, and record a video.

Examples:
  python -m montezuma_backward.evaluate checkpoint=runs/first
  python -m montezuma_backward.evaluate checkpoint=montezuma-first-room stop_at_score=400
  mpirun -n 8 python -m montezuma_backward.evaluate checkpoint=runs/first protocol=noops out=noops
  python -m montezuma_backward.evaluate 'checkpoint=[runs/a,runs/b]' protocol=all episodes=20
  python -m montezuma_backward.evaluate checkpoint=runs/sweep     (each run, and across seeds)
  python -m montezuma_backward.evaluate checkpoint=runs/first save_demo=best out=next
  python -m montezuma_backward.evaluate checkpoint=runs/first window=true episodes=1
"""

import sys

from montezuma_backward.config import EvaluateConfig
from montezuma_backward.config.compose import help_text, split_arguments
from montezuma_backward.evaluation.run import Stopped, evaluate
from montezuma_backward.evaluation.settings import plan_evaluations
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.mpi import World


def main(arguments: list[str], world: World) -> None:
    plan = world.on_first_rank(lambda: plan_evaluations(split_arguments(arguments)))
    try:
        evaluate(plan, world)
    except Stopped as stopped:
        if world.rank == 0:
            print(stopped, flush=True)
        sys.exit(128 + stopped.signal)  # as a shell reports a signal: there are no results


if __name__ == "__main__":
    run_command(main, help_text(__doc__, EvaluateConfig))
