"""Where along a demo episodes succeed, and where they fail."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from montezuma_backward.loggers.logger import Row

_MAX_PERIODS = 60
_RECENT_SHARE = 0.2
_HARD_PLACES = 4


class SuccessMap(NamedTuple):
    training_frames: np.ndarray  # the edges of the periods
    demo_frames: np.ndarray  # the edges of the places
    success: np.ndarray  # of episodes that start there, by period and place; NaN if none did


class HardPlace(NamedTuple):
    first_frame: int
    last_frame: int
    share: float  # of recent failures
    reasons: dict[str, int]


def success_map(rows: Sequence[Row], demo: int) -> SuccessMap:
    tables = [row["places"][demo] for row in rows]
    firsts = np.unique(np.linspace(0, len(rows), _MAX_PERIODS, endpoint=False, dtype=int))
    starts, successes = (
        np.add.reduceat([table[key] for table in tables], firsts) for key in ("starts", "successes")
    )
    edges = np.array([0, *(row["frames"] for row in rows)])[[*firsts, len(rows)]]
    success = np.where(starts, successes / np.maximum(starts, 1), np.nan)
    return SuccessMap(edges, tables[0]["width"] * np.arange(starts.shape[1] + 1), success)


def hard_places(rows: Sequence[Row], demo: int) -> list[HardPlace]:
    """Where most episodes failed in the last fifth of training, the worst first."""
    since = (1 - _RECENT_SHARE) * rows[-1]["frames"]
    tables = [row["places"][demo] for row in rows if row["frames"] >= since]
    failures: dict[str, np.ndarray] = {}
    for table in tables:
        for reason, counts in table["failures"].items():
            failures[reason] = np.add(failures.get(reason, 0), counts)
    totals, width = np.sum([*failures.values()] or [np.zeros(1)], axis=0), tables[0]["width"]
    return [
        HardPlace(
            place * width,
            (place + 1) * width,
            totals[place] / totals.sum(),
            {reason: int(counts[place]) for reason, counts in failures.items() if counts[place]},
        )
        for place in np.argsort(-totals, kind="stable")[:_HARD_PLACES].tolist()
        if totals[place]
    ]
