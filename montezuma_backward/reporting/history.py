"""What a run folder says of its training, read while the job may still be writing."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Row, scalars

_MAX_ROWS = 2000
_REQUIRED = {"frames", "seconds", "starting_point"}


@dataclass(frozen=True)
class History:
    rows: list[Row]  # evenly thinned, with the last
    evaluations: list[Row]  # the frames and the scores of each
    places: list[Row]  # all that have counts of places

    @classmethod
    def read(cls, path: Path) -> "History":
        """A week's rows would not fit in memory, so most are not even parsed."""
        kept: list[tuple[int, bytes]] = []
        rare, last, stride = [], [], 1
        with path.open("rb") as file:
            for number, line in enumerate(file):
                if not line.endswith(b"\n") or line.isspace():
                    continue
                if b'evaluation"' in line or b'"places"' in line:
                    rare.append(_parsed(path, number, line))
                last = [(number, line)]
                if number % stride == 0:
                    kept += last
                if len(kept) > _MAX_ROWS:
                    kept, stride = kept[::2], 2 * stride
        return cls(
            [_parsed(path, *entry) for entry in dict(kept + last).items()],
            [evaluation for row in rare for evaluation in _evaluations(row)],
            [row for row in rare if "places" in row],
        )

    @cached_property
    def _scalars(self) -> list[Row]:
        return [row | scalars(row) for row in self.rows]

    def column(self, key: str) -> np.ndarray:
        """NaN where a row has no value."""
        return np.array([row.get(key) for row in self._scalars], float)


def _evaluations(row: Row) -> list[Row]:
    """An agent that was trained before is scored ahead of its first update."""
    at = {
        "initial_evaluation": 0 if row.get("update") == 1 else row["frames"],
        "evaluation": row["frames"],
    }
    return [{"frames": frames, "evaluation": row[key]} for key, frames in at.items() if key in row]


def _parsed(path: Path, number: int, line: bytes) -> Row:
    try:
        row = json.loads(line)
        if isinstance(row, dict) and row.keys() >= _REQUIRED:
            return row
    except ValueError:
        pass
    raise UserError(f"Line {number + 1:,} of {path} is not a row of metrics. Delete that line.")
