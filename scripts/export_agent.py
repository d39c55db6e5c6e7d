"""Publish a run's best agent: OUT.pt (weights and config) and OUT.jsonl (thinned metrics)."""

import argparse
from dataclasses import replace
from pathlib import Path

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.checkpoints.run_folder import RunFolder

MAX_ROWS = 200


def export(run: RunFolder, out: Path) -> None:
    checkpoint = Checkpoint.load(run.path)
    # Paths mean nothing on another machine; `checkpoint.demo` still identifies the demo.
    config = checkpoint.config.model_copy(update=dict.fromkeys(("run_dir", "demo", "init_from")))
    replace(checkpoint, config=config, trainer=None).save(out.with_suffix(".pt"))
    rows = run.metrics.read_bytes().splitlines(keepends=True)
    every = len(rows) // MAX_ROWS + 1
    kept = (
        row
        for left, row in enumerate(rows, 1 - len(rows))
        if left % every == 0 or b'evaluation"' in row
    )
    out.with_suffix(".jsonl").write_bytes(b"".join(kept))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    export(RunFolder(options.run_dir), options.out)
