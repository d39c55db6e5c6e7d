"""Search on from the first round of a `solve` run, with its agent's help and without.

The first search is repeated, because a run keeps only its last survey.
"""

import argparse
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import Demo
from montezuma_backward.evaluation.agent import Agent
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.result import ExploreResult
from montezuma_backward.search.run import explore
from montezuma_backward.solving import settings
from montezuma_backward.solving.explorer import AgentGuide
from montezuma_backward.solving.folder import SolveFolder

SEEDS = (0, 1, 2)
# As in the default budget.
FIRST_FRAMES, SECOND_FRAMES, OPENING_FRAMES = 2_450_000, 1_500_000, 225_000


def search(game: str, guide: AgentGuide, **keys: object) -> ExploreResult:
    files = ConfigFiles(None)
    config = settings.search_config(settings.first_state({"game": game}, files), files, keys)
    return explore(config, World(), guide=guide)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="made with the default seed and budget")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    folder = SolveFolder(options.run)
    demo, checkpoint = Demo.load(folder.round_demo(0)), Checkpoint.load(folder.training(0).best)
    unguided = AgentGuide(None, None, None, 0)
    first = search(demo.game, unguided, total_frames=FIRST_FRAMES, out=options.out / "first.demo")
    assert first.survey
    scores = {}
    for seed in SEEDS:
        for name, agent in (("with", Agent(checkpoint, seed)), ("without", None)):
            survey = replace(deepcopy(first.survey), review_at=0, probe_at=0)
            guide = AgentGuide(survey, demo, agent, OPENING_FRAMES)
            out = options.out / f"{name}-{seed}.demo"
            found = search(demo.game, guide, seed=seed, total_frames=SECOND_FRAMES, out=out).demos
            scores[seed, name] = max(each.score for each in found.values())
    for (seed, name), score in scores.items():
        print(f"Seed {seed}, {name} the agent: {score:,.0f}")


if __name__ == "__main__":
    main()
