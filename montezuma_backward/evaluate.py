"""Score a trained agent from power-on, and film an episode.

Examples:
  python -m montezuma_backward.evaluate checkpoint=runs/first
  python -m montezuma_backward.evaluate checkpoint=agents/montezuma-first-room.pt stop_at_score=400
  mpirun -n 8 python -m montezuma_backward.evaluate checkpoint=runs/first protocol=noops out=noops
"""

import json
import tempfile
from pathlib import Path

from montezuma_backward.agent import Agent
from montezuma_backward.checkpoint import Checkpoint, locate
from montezuma_backward.cli import overrides
from montezuma_backward.cli.boundary import run_command
from montezuma_backward.config import EvaluateConfig
from montezuma_backward.distributed import World
from montezuma_backward.errors import UserError
from montezuma_backward.evaluation.parallel import play_all
from montezuma_backward.evaluation.results import describe, summarise
from montezuma_backward.files import atomic_write, new_folder


def prepare(arguments: list[str]) -> tuple[EvaluateConfig, Checkpoint, Path]:
    typed = overrides.split_arguments(arguments, EvaluateConfig)
    given = overrides.take_paths(typed, "checkpoint", "out")
    if not given.get("checkpoint"):
        raise UserError("Say what to evaluate: checkpoint=FILE or checkpoint=RUN_DIR.")
    given["checkpoint"] = str(locate(given["checkpoint"]))
    content = overrides.composed("defaults", overrides.defaults_of(EvaluateConfig), typed)
    config = overrides.validated(EvaluateConfig, content | given)
    checkpoint = Checkpoint.load(config.checkpoint)
    label = f"{checkpoint.config.game}-{config.protocol}"
    out = Path(config.out) if config.out else new_folder("evaluations", label)
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()  # fail now, not after an hour of play
    return config, checkpoint, out


def main(arguments: list[str], world: World) -> None:
    config, checkpoint, out = world.on_first_rank(lambda: prepare(arguments))
    video = out / "episode.mp4" if config.video else None
    episodes = play_all(Agent(checkpoint), config, video, world)
    if world.rank == 0:
        results = summarise(episodes, config, checkpoint)
        with atomic_write(out / "results.json") as file:
            file.write(json.dumps(results, indent=1).encode())
        print(describe(results), f"Results: {out / 'results.json'}", sep="\n")
        if video:
            print(f"Video of the first episode: {video}")


if __name__ == "__main__":
    run_command(main, overrides.help_text(__doc__, EvaluateConfig))
