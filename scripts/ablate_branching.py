"""Compare branching off a first search's demo with searching on from it, on three seeds.

The searches have `solve`'s settings and seeds, but no agent takes part.
"""

import argparse
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.result import ExploreResult
from montezuma_backward.search.run import explore
from montezuma_backward.solving import settings
from montezuma_backward.solving.explorer import AgentGuide
from montezuma_backward.solving.folder import State

SEEDS = (0, 1, 2)
FIRST_FRAMES, SECOND_FRAMES = 2_450_000, 1_500_000  # as in the default budget


def search(state: State, guide: AgentGuide, frames: int, out: Path) -> ExploreResult:
    keys = {"out": out, "total_frames": frames}
    return explore(settings.search_config(state, ConfigFiles(None), keys), World(), guide=guide)


def best_score(result: ExploreResult) -> float:
    return max((demo.score for demo in result.demos.values()), default=0)


def compare(game: str, seed: int, out: Path) -> str:
    state = settings.first_state({"game": game, "seed": seed}, ConfigFiles(None))
    first = search(state, AgentGuide(None, None, None, 0), FIRST_FRAMES, out / f"first-{seed}.demo")
    if not (first.demos and first.survey):
        return "no demo"
    demo = next(iter(first.demos.values()))
    state.rounds *= 2  # a search's seed depends on its round
    scores = []
    for plan in ("on", "branch"):
        survey = replace(deepcopy(first.survey), review_at=0, probe_at=0)
        if plan == "branch":
            survey.narrow()
        guide = AgentGuide(survey, demo, None, 0, branches=plan == "branch")
        second = search(state, guide, SECOND_FRAMES, out / f"{plan}-{seed}.demo")
        scores.append(f"{plan} {best_score(second):,.0f}")
    ending = "starved" if first.survey.starved else "not starved"
    return f"first {demo.score:,.0f} ({ending}), {', '.join(scores)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    lines = [f"Seed {seed}: {compare(options.game, seed, options.out)}" for seed in SEEDS]
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
