"""A run's metrics as curves, with runs that differ only in seed joined into a mean and a band."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from montezuma_backward.evaluation.results import bootstrap_interval, mean_interval
from montezuma_backward.loggers.logger import scalars
from montezuma_backward.reporting.history import History

_POINTS = 200


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    band: np.ndarray | None = None  # rows of low and high


def _averaged(x: np.ndarray, y: np.ndarray) -> Curve:
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    groups = np.array_split(np.arange(len(x)), min(len(x), _POINTS)) if len(x) else []
    return Curve(*(np.array([values[group].mean() for group in groups]) for values in (x, y)))


def evaluation_curve(history: History) -> Curve:
    every = [row["evaluation"] for row in history.evaluations]
    bands = np.array([mean_interval(scores) or scores * 2 for scores in every])
    frames = np.array([row["frames"] for row in history.evaluations])
    return Curve(frames, np.array([np.mean(scores) for scores in every]), bands)


def _speed_curve(history: History) -> Curve:
    step = len(history.rows) // _POINTS + 1
    frames, seconds = history.column("frames")[::step], history.column("seconds")[::step]
    return Curve(frames[1:], np.diff(frames) / np.maximum(np.diff(seconds), 1e-9))


def metric_names(histories: Sequence[History]) -> list[str]:
    """Those that `curve_of` takes."""
    rows = (row for history in histories for row in history.rows)
    names = dict.fromkeys(name for row in rows for name in scalars(row) if "evaluation" not in name)
    return [*names, "evaluation", "frames_per_second"]


def curve_of(history: History, metric: str, x: str = "frames") -> Curve:
    special = {"evaluation": evaluation_curve, "frames_per_second": _speed_curve}
    if metric in special:
        return special[metric](history)
    return _averaged(history.column(x), history.column(metric))


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """With a 95% bootstrap band, over the stretch that all of them cover."""
    if len(curves) == 1:
        return curves[0]
    x = np.unique(np.concatenate([curve.x for curve in curves]))
    for curve in curves:
        x = x[(curve.x[0] <= x) & (x <= curve.x[-1])] if len(curve.x) else x[:0]
    if not len(x):
        return Curve(x, x)
    x = x[:: -(-len(x) // _POINTS)]
    y = np.array([np.interp(x, curve.x, curve.y) for curve in curves])
    return Curve(x, y.mean(axis=0), bootstrap_interval(y))


def as_csv(groups: Mapping[str, Mapping[str, History]]) -> str:
    """Every curve of each run, and of each group of several seeds. One point to a line."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["run", "seeds", "metric", "frames", "value", "low", "high"])
    for label, runs in groups.items():
        for metric in metric_names(list(runs.values())):
            curves = {(name, 1): curve_of(history, metric) for name, history in runs.items()}
            curves[label, len(runs)] = mean_curve(list(curves.values()))
            for (name, seeds), (x, y, band) in curves.items():
                # A spreadsheet would run a name that begins like a formula.
                safe = f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
                ends = [("", "")] * len(x) if band is None else band.tolist()
                points = zip(x.tolist(), y.tolist(), ends, strict=True)
                writer.writerows(
                    [safe, seeds, metric, round(at), value, *end] for at, value, end in points
                )
    return text.getvalue()
