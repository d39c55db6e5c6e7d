"""Keep a run's evaluations as docs/results/NAME.json, and redraw any curves of its game."""

import argparse
import json
from pathlib import Path

from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.reporting import plots
from montezuma_backward.reporting.curves import evaluation_curve
from montezuma_backward.reporting.history import History

KEPT = Path(__file__).parent.parent / "docs" / "results"


def keep(run: Path, name: str) -> None:
    """Evaluations are those whose out= was inside `run`."""
    history = History.read(RunFolder(run).metrics)
    evaluations = [json.loads(path.read_bytes()) for path in sorted(run.rglob("results.json"))]
    content = {
        "frames": history.rows[-1]["frames"],
        "seconds": history.rows[-1]["seconds"],
        "trials": [
            {key: row[key] for key in ("frames", "evaluation")} for row in history.evaluations
        ],
        "evaluations": [results | {"checkpoint": None} for results in evaluations],
    }
    KEPT.mkdir(exist_ok=True)
    (KEPT / f"{name}.json").write_text(json.dumps(content) + "\n")


def draw(game: str) -> None:
    runs = {path.stem: json.loads(path.read_bytes()) for path in sorted(KEPT.glob(f"{game}*.json"))}
    curves = {
        name: evaluation_curve(History([], run["trials"], []))
        for name, run in runs.items()
        if run["trials"]
    }
    (KEPT / f"{game}.svg").write_bytes(plots.lines(f"{game}: score in periodic evaluation", curves))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("name", help="the game, then a hyphen and anything")
    options = parser.parse_args()
    keep(options.run_dir, options.name)
    game = options.name.partition("-")[0]
    if (KEPT / f"{game}.svg").exists():
        draw(game)
