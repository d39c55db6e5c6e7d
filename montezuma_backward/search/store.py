"""A search's files: the archive that it resumes from, and the demos that it may replace."""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import atomic_write
from montezuma_backward.search.archive import Archive, trajectories_of
from montezuma_backward.search.entries import Entry, Safety, Trajectory

FORMAT_VERSION = 2


@dataclass
class Record:
    """All of a search but its archive."""

    identity: dict[str, Any]  # what cannot change
    frames: int = 0
    seconds: float = 0.0
    random_state: dict[str, Any] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)  # digests of the demos that it may replace
    # Since version 2.
    last_progress: list[float] = field(default_factory=lambda: [0, 0, 0])  # frames, cells, score
    survey: dict[str, Any] | None = None  # with `cells=auto`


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
    entries = [*archive.entries, archive.best]
    trajectories = trajectories_of(entries)
    arrays: dict[str, Any] = {
        "record": json.dumps(vars(record) | {"format_version": FORMAT_VERSION}),
        "earlier": [
            trajectories[trajectory.earlier] if trajectory.earlier else -1
            for trajectory in trajectories
        ],
        **_joined("actions", (trajectory.actions for trajectory in trajectories)),
        **_joined("cells", (entry.cell for entry in entries)),
        **_joined("states", (entry.state for entry in entries)),
        "scores": [entry.score for entry in entries],
        "ways": [
            (
                trajectories[e.trajectory],
                e.cost,
                e.safety,
                e.steps,
                e.useful_steps,
                e.times_selected,
            )
            for e in entries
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
            record.identity.setdefault("search.by_score", True)  # version 1 had no choice
            check_same(path, record.identity, identity)
            *entries, best = _entries(file)
            archive.best = next(
                (entry for entry in entries if entry.trajectory is best.trajectory), best
            )
            archive.refill(entries, *file["visits"].tolist())
    except (UserError, PermissionError):
        raise
    except Exception as error:  # A damaged archive can raise nearly anything.
        raise UserError(
            f"{path} is damaged, or not a search. Delete it, or give another out=."
        ) from error
    return record


def cells_of(path: Path) -> str | None:
    """The kind of cells of the search in `path`. `load` says what is wrong with a file."""
    with suppress(Exception), np.load(path) as file:
        return str(json.loads(file["record"].item())["identity"]["search.cells"])
    return None


def check_same(path: Path, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    if changed := [key for key in saved if saved[key] != wanted.get(key)]:
        raise UserError(
            f"{path} holds a search with another {changed[0]}, which cannot change. Give the "
            "same again, or give another out= and, to build on its demo, from_demo=."
        )


def _entries(file: Any) -> list[Entry]:
    trajectories: list[Trajectory] = []
    for earlier, actions in zip(file["earlier"].tolist(), _split(file, "actions"), strict=True):
        trajectories.append(Trajectory(trajectories[earlier] if earlier >= 0 else None, actions))
    columns = _split(file, "cells"), _split(file, "states"), file["scores"], file["ways"].tolist()
    return [
        Entry(cell, state, trajectories[trajectory], float(score), cost, Safety(safety), *counts)
        for cell, state, score, (trajectory, cost, safety, *counts) in zip(*columns, strict=True)
    ]


class Outputs:
    def __init__(self, out: Path, count: int) -> None:
        self.demos = [out, *(out.with_stem(f"{out.stem}-{n}") for n in range(2, count + 1))]
        self.search = out.with_name(f"{out.name}.search")

    def refuse_if_foreign(self, own_digests: Collection[str]) -> None:
        for path in self.demos:
            if path.exists() and not (own_digests and Demo.load(path).digest in own_digests):
                raise UserError(
                    f"{path} exists, and this search did not write it. Give a new file as out=. "
                    "from_demo= can name the old one, to go on from it."
                )
