"""The file from which a search resumes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.errors import UserError
from montezuma_backward.files import atomic_write
from montezuma_backward.search.archive import Archive, trails_of
from montezuma_backward.search.ways import Safety, Trail, Way

FORMAT_VERSION = 1


@dataclass
class Record:
    """All of a search but its archive."""

    identity: dict[str, Any]  # what cannot change
    frames: int = 0
    seconds: float = 0.0
    random_state: dict[str, Any] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)  # digests of the demos that it may replace


def _joined(name: str, blobs: Iterable[bytes]) -> dict[str, np.ndarray]:
    blobs = list(blobs)
    ends = np.fromiter(accumulate(map(len, blobs), initial=0), np.int64)
    return {name: np.frombuffer(b"".join(blobs), np.uint8), f"{name}_ends": ends}


def _split(file: Any, name: str) -> list[bytes]:
    whole = file[name]
    return [
        whole[first:after].tobytes() for first, after in pairwise(file[f"{name}_ends"].tolist())
    ]


def save(path: Path, record: Record, archive: Archive) -> None:
    ways = [*archive.ways, archive.best]
    trails = trails_of(ways)
    arrays: dict[str, Any] = {
        "record": json.dumps(vars(record) | {"format_version": FORMAT_VERSION}),
        "earlier": [trails[trail.earlier] if trail.earlier else -1 for trail in trails],
        **_joined("actions", (trail.actions for trail in trails)),
        **_joined("cells", (way.cell for way in ways)),
        **_joined("states", (way.state for way in ways)),
        "scores": [way.score for way in ways],
        "ways": [
            (trails[w.trail], w.cost, w.safety, w.steps, w.useful_steps, w.returns) for w in ways
        ],
        "visits": [archive.visits, archive.recent_visits],
    }
    with atomic_write(path) as file:
        np.savez(file, **arrays)


def load(path: Path, archive: Archive, identity: dict[str, Any]) -> Record:
    """Fill `archive` from the file, which must hold a search with this `identity`."""
    try:
        with np.load(path) as file:
            content = json.loads(file["record"].item())
            if content.pop("format_version") > FORMAT_VERSION:
                raise UserError(f"{path} is from a later release. Upgrade montezuma_backward.")
            record = Record(**content)
            _check_same(path, record.identity, identity)
            *ways, best = _ways(file)
            archive.best = next((way for way in ways if way.trail is best.trail), best)
            archive.refill(ways, *file["visits"].tolist())
    except (UserError, PermissionError):
        raise
    except Exception as error:  # A damaged archive can raise nearly anything.
        raise UserError(
            f"{path} is damaged, or not a search. Delete it, or give another out=."
        ) from error
    return record


def _check_same(path: Path, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    if changed := [key for key in saved if saved[key] != wanted.get(key)]:
        raise UserError(
            f"{path} holds a search with another {changed[0]}, which cannot change. Give the "
            "same again, or give another out= and, to build on its demo, from_demo=."
        )


def _ways(file: Any) -> list[Way]:
    trails: list[Trail] = []
    for earlier, actions in zip(file["earlier"].tolist(), _split(file, "actions"), strict=True):
        trails.append(Trail(trails[earlier] if earlier >= 0 else None, actions))
    columns = _split(file, "cells"), _split(file, "states"), file["scores"], file["ways"].tolist()
    return [
        Way(cell, state, trails[trail], float(score), cost, Safety(safety), *counts)
        for cell, state, score, (trail, cost, safety, *counts) in zip(*columns, strict=True)
    ]
