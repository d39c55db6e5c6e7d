"""Measure what each part of `solve`'s training is worth, on a demo that one short search finds.

Each part is left out in turn, with three seeds; those named with_* are added, as `solve` lacks
them. Several may change together, as in `--parts with_next_lives+with_delayed_starts`. The same
command resumes, and OUT/ablations.json has every score so far.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import yaml

from montezuma_backward import Demo, api

SEEDS, EPISODES = (0, 1, 2), 40
PARTS: dict[str, dict[str, Any]] = {
    "nothing": {},
    "with_next_lives": {"tracking.next_life_share": 0.3},
    "with_stall_cost": {"reward.stall": 2},
    "with_delayed_starts": {"tracking.delay_share": 0.4},
    "with_look_back": {"observation.stack": 17, "policy.steps_back": [1, 4, 16]},
    "own_starts": {"tracking.own_start_share": 0},
    "power_on_starts": {"curriculum.power_on_share": 0},
    "backgrounds": {"policy.scenes": 1, "policy.all_scenes": False},
    "crop": {"policy.close_up": None},
    "landmarks": {"policy.landmarks": False},
    "near_goals": {"tracking.goal_frames": 108_000},
    "progress_reward": {"reward.progress": 0},
    "failure_rule": {"curriculum.start_rule": "backward"},
    "imitation": {"imitation.weight": 0, "imitation.first_batches": 0},
}


def keys_of(parts: str) -> dict[str, Any]:
    """The changes for `a+b`."""
    return {key: value for part in parts.split("+") for key, value in PARTS[part].items()}


def search(game: str, frames: float, out: Path) -> Path:
    """Returns the demo. The game's config, as it was found, is in OUT/configs."""
    demo, config = out / "found.demo", out / "configs" / "game" / f"{game}.yaml"
    if not config.exists():
        config.parent.mkdir(parents=True, exist_ok=True)
        found = api.explore(game=game, out=demo, total_frames=frames, search={"cells": "auto"})
        config.write_text(yaml.safe_dump(found.game_config))
    return demo


def score(game: str, demo: Path, run: Path, keys: dict[str, Any]) -> dict[str, Any]:
    """Of the last agent, so that no run gains from a lucky periodic evaluation."""
    keys = keys | {"preset": "solve_route", "evaluation.share": 0}
    configs = demo.parent / "configs"
    trained = api.train(game=game, config_dir=configs, demo=demo, run_dir=run, **keys)
    results = api.evaluate(
        checkpoint=run / "checkpoints" / "latest.pt",
        out=run / "evaluation",
        episodes=EPISODES,
        max_episode_frames=2 * Demo.load(demo).frames,
        seed=1,
    )
    # Scores level off near the demo's, while this still tells agents apart.
    failures = trained.metrics[-1].get("expected_failures")
    return results | {"checkpoint": None, "expected_failures": failures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game")
    parser.add_argument("out", type=Path)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--search-frames", type=float, default=4e5)
    parser.add_argument("--frames", type=float, default=7e5, help="of each training run")
    options = parser.parse_args()
    if unknown := set("+".join(options.parts).split("+")) - set(PARTS):
        parser.error(f"{min(unknown)!r} is no part. Choose from {', '.join(PARTS)}.")
    game, out = options.game, options.out
    demo, kept = search(game, options.search_frames, out), out / "ablations.json"
    scores = json.loads(kept.read_bytes()) if kept.exists() else {}
    for part in options.parts:
        done = scores.setdefault(part, [])
        for seed in SEEDS[len(done) :]:
            keys = keys_of(part) | {"seed": seed, "total_frames": options.frames}
            done.append(score(game, demo, out / f"{part}-{seed}", keys))
            kept.write_text(json.dumps(scores) + "\n")
    for part, done in scores.items():
        print(f"{part}:", *(f"{results['mean']:,.0f}" for results in done))


if __name__ == "__main__":
    main()
