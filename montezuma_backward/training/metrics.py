"""Statistics of finished episodes, for the rows of `metrics.jsonl`."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from montezuma_backward.envs.episodes import END_REASONS, EpisodeRecord
from montezuma_backward.loggers.logger import Row

_MAX_BINS = 100
_MIN_WIDTH_STEPS = 4


def episode_summary(records: Sequence[EpisodeRecord]) -> Row:
    return {
        "episodes": len(records),
        "successes": sum(bool(record.success) for record in records),
        "mean_score": fmean(record.score for record in records) if records else None,
        "mean_episode_frames": fmean(record.frames for record in records) if records else None,
        "endings": {reason: sum(r.reason == reason for r in records) for reason in END_REASONS},
    }


class PlaceCounts:
    """Histograms of where along each demo episodes start, succeed and fail."""

    def __init__(self, demo_frames: Sequence[int], frames_per_step: int) -> None:
        narrowest = _MIN_WIDTH_STEPS * frames_per_step
        self._widths = [max(-(-n // _MAX_BINS), narrowest) for n in demo_frames]
        self._sizes = [-(-n // width) for n, width in zip(demo_frames, self._widths, strict=True)]
        self._counts = np.zeros((len(demo_frames), 2 + len(END_REASONS), _MAX_BINS), np.int64)

    def count(self, records: Iterable[EpisodeRecord]) -> None:
        for record in (record for record in records if record.seed is None):
            counts, width = self._counts[record.demo], self._widths[record.demo]
            counts[:2, record.start_frame // width] += (1, record.success)
            if not record.success:
                end = min(record.end_frame // width, self._sizes[record.demo] - 1)
                counts[2 + END_REASONS.index(record.reason), end] += 1

    def take(self) -> list[dict[str, Any]]:
        """For each demo, the counts since the last call. Failures count where they end."""
        totals, self._counts = self._counts, np.zeros_like(self._counts)
        tables = []
        for counts, width, size in zip(totals, self._widths, self._sizes, strict=True):
            starts, successes, *failures = counts[:, :size].tolist()
            by_reason = {r: f for r, f in zip(END_REASONS, failures, strict=True) if any(f)}
            tables.append(
                {"width": width, "starts": starts, "successes": successes, "failures": by_reason}
            )
        return tables
