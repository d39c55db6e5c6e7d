"""Read recordings as people keep them: arrays, JSON and tables. Nothing in a file is executed."""

import json
import re
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.demos import tables
from montezuma_backward.demos.schema import MAX_FILE_BYTES, MAX_FRAMES, read_bytes
from montezuma_backward.errors import UserError

MAX_EPISODES = 1000
MAX_JSON_BYTES = 32 * 2**20  # Python's objects take up to thirty times as much

# What a column may be called, in lower case with only its letters.
_NAMES = {
    "actions": ("action", "actions", "act", "acts"),
    "rewards": ("reward", "rewards", "unclippedreward", "rew", "rews"),
    "scores": ("score", "scores"),
    "episodes": ("episode", "episodes", "episodeid", "episodeids"),
    "starts": ("episodestart", "episodestarts"),
    "ends": (
        *("done", "dones", "terminal", "terminals", "terminated", "terminations"),
        *("truncated", "truncations", "timeout", "timeouts"),
    ),
}


@dataclass(frozen=True)
class Recording:
    """One episode, with an entry for each of its steps, and whatever else its file settles."""

    actions: np.ndarray
    rewards: np.ndarray | None = None
    ram: Mapping[int, np.ndarray] = field(default_factory=dict)  # by the steps before it
    game: str | None = None
    frame_skip: int | None = None
    full_action_space: bool | None = None
    mode: int | None = None
    difficulty: int | None = None
    sticky: bool = False  # whether the file says that it was played with sticky actions


def role_of(name: object) -> str | None:
    letters = re.sub(r"[^a-z]", "", str(name).lower())
    return next((role for role, names in _NAMES.items() if letters in names), None)


def episodes_of(columns: Mapping[str, Any], **settled: Any) -> list[Recording]:
    """From columns by their own names. Those of no known role are ignored."""
    known = [
        (role, _numbers(name, values))
        for name, values in columns.items()
        if (role := role_of(name))
    ]
    by_role = dict(reversed(known))
    if "actions" not in by_role:
        held = ", ".join(repr(name)[:30] for name in list(columns)[:10]) or "nothing"
        raise UserError(f"It is not a demo: it holds {held}, but no `actions`.")
    actions = by_role["actions"]
    if not 0 < len(actions) <= MAX_FRAMES:
        raise UserError(
            f"It has {len(actions):,} actions, and a file may have 1 to {MAX_FRAMES:,}."
        )
    # One number for a whole episode, such as its final score, is no column.
    known = [(role, values) for role, values in known if len(values) != 1 or len(actions) == 1]
    if wrong := [(role, len(values)) for role, values in known if len(values) != len(actions)]:
        raise UserError(f"It has {len(actions):,} actions but {wrong[0][1]:,} {wrong[0][0]}.")
    by_role = dict(reversed(known))
    firsts = _episode_firsts(known, len(actions))
    parts = {role: np.split(values, firsts) for role, values in by_role.items()}
    return [
        _recording({role: own[number] for role, own in parts.items()}, settled)
        for number in range(len(firsts) + 1)
    ]


def _numbers(name: str, values: Any) -> np.ndarray:
    """A missing value is NaN."""
    try:
        array = np.atleast_1d(np.asarray(values, np.float64).squeeze())
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError(f"Its {name!r:.30} is not a list of numbers.") from error
    if array.ndim != 1:
        raise UserError(f"Its {name!r:.30} has shape {array.shape}. Give one number for each step.")
    return array


def _episode_firsts(known: list[tuple[str, np.ndarray]], steps: int) -> np.ndarray:
    """The steps at which the second and later episodes begin."""
    begins = np.zeros(steps, bool)
    for role, values in known:
        if role == "episodes":
            begins[1:] |= np.nan_to_num(np.diff(values)) != 0
        elif role == "starts":
            begins |= values > 0
        elif role == "ends":  # some recorders repeat the flag while the last screen shows
            begins[1:] |= (values[:-1] > 0) & ~(values[1:] > 0)
    return np.flatnonzero(begins[1:])[: MAX_EPISODES + 1] + 1


def _recording(columns: dict[str, np.ndarray], settled: dict[str, Any]) -> Recording:
    actions, rewards = columns["actions"], columns.get("rewards")
    if (rewards is None or np.isnan(rewards).all()) and "scores" in columns:
        scores = np.append(0, columns["scores"])
        last_given = np.maximum.accumulate(np.where(np.isnan(scores), 0, np.arange(len(scores))))
        rewards = np.diff(scores[last_given])
    rewards = None if rewards is None else np.nan_to_num(rewards)
    if rewards is not None and rewards.any():  # the replay will show if that was wrong
        actions = np.nan_to_num(actions)
    if (bad := np.flatnonzero(~np.isin(actions, range(18)))).size:
        raise UserError(
            f"Step {bad[0] + 1:,} has the action {actions[bad[0]]:g}. Atari's are 0 to 17."
        )
    return Recording(actions.astype(np.int64), rewards, **settled)


def _read_npy(path: Path) -> list[Recording]:
    read_bytes(path)  # for its limit
    array = np.load(path, mmap_mode="r")
    names = array.dtype.names
    return episodes_of({name: array[name] for name in names} if names else {"actions": array})


def _read_npz(path: Path) -> list[Recording]:
    """Only the arrays of use are unpacked, so any observations beside them cost nothing."""
    columns: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        members = {"actions": members["arr_0"]} if list(members) == ["arr_0"] else members
        if (
            sum(member.file_size for name, member in members.items() if role_of(name))
            > MAX_FILE_BYTES
        ):
            raise UserError(f"Its arrays are larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
        for name, member in members.items():
            columns[name] = None
            if role_of(name):
                with archive.open(member) as file:
                    columns[name] = np.lib.format.read_array(file)
    return episodes_of(columns)


def _read_json(path: Path) -> list[Recording]:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise UserError(f"It is larger than the limit of {MAX_JSON_BYTES >> 20} MiB for JSON.")
    return _from_json(json.loads(path.read_bytes()))


def _from_json(content: Any) -> list[Recording]:
    """A list of actions, a dict of columns or a list of steps; or a list of any of those."""
    if isinstance(content, dict):
        roles = {role_of(name): value for name, value in content.items()}
        nested = "actions" not in roles and isinstance(roles.get("episodes"), list)
        return _from_json(roles["episodes"]) if nested else episodes_of(content)
    first = content[0] if isinstance(content, list) and content else None
    if isinstance(first, dict) and not any(
        role_of(k) == "actions" and isinstance(v, list) for k, v in first.items()
    ):
        return episodes_of(
            {
                name: [step.get(name) if role_of(name) else 0 for step in content]
                for name in list(first)[:100]
            }
        )
    if isinstance(first, dict) or (isinstance(first, list) and len(first) > 2):
        return [episode for item in content[: MAX_EPISODES + 1] for episode in _from_json(item)]
    return episodes_of({"actions": content})


def _read_table(path: Path) -> list[Recording]:
    return episodes_of(tables.columns_of(read_bytes(path), role_of))


READERS: dict[str, Callable[[Path], list[Recording]]] = {
    ".npz": _read_npz,
    ".npy": _read_npy,
    ".json": _read_json,
    **dict.fromkeys((".csv", ".tsv", ".txt"), _read_table),
}


def read_recordings(path: Path) -> list[Recording]:
    kind = path.suffix.lower()
    try:
        with np.errstate(all="ignore"):
            return READERS[kind](path)
    except (UserError, PermissionError):
        raise
    except Exception as error:  # A file that is not what its name says can raise nearly anything.
        cause = " ".join(str(error)[:120].split())
        raise UserError(
            f"It does not read as {kind[1:].upper()} of plain numbers ({cause})."
        ) from error
