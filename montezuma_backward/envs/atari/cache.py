"""Keep the replay cache to its size limit, without touching what a running job uses."""

import fcntl
import os
import re
import shutil
import weakref
from contextlib import suppress
from pathlib import Path

from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import cache_folder

LIMIT_VARIABLE = "MONTEZUMA_BACKWARD_CACHE_GB"
_DEFAULT_GB = 5.0
# The user chooses the folder, and it may hold other things.
_ENTRY = re.compile(r"[a-z0-9_]+-([0-9a-f]{24}|\d[\w.+]*-[0-9a-f]{24}\.demo)")


def _marker(entry: Path) -> Path:
    """Its time is the entry's last use. It outlives the entry, so that all lock the same file."""
    return entry.with_suffix(".used")


def hold(entry: Path, user: object) -> None:
    """Keep `entry` from being pruned until `user`, or its process, is gone."""
    descriptor = os.open(_marker(entry), os.O_RDWR | os.O_CREAT, 0o666)
    weakref.finalize(user, os.close, descriptor)
    os.utime(descriptor)
    with suppress(OSError):  # where there is no flock, `prune` removes nothing
        fcntl.flock(descriptor, fcntl.LOCK_SH)


def _limit_bytes() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or _DEFAULT_GB
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UserError(f"{LIMIT_VARIABLE} is {text!r}. Set it to a number of gigabytes, such as 20.")


def prune() -> None:
    """Remove entries, the least recently used first, until the rest fit or all are held."""
    limit, entries = _limit_bytes(), []
    for entry in cache_folder().iterdir():
        if _ENTRY.fullmatch(entry.name):
            with suppress(OSError):  # another job may be changing it
                files = entry.iterdir() if entry.is_dir() else [entry]
                size = sum(file.stat().st_size for file in files)
                used = (_marker(entry) if _marker(entry).exists() else entry).stat().st_mtime
                entries.append((used, size, entry))
    total = sum(size for _, size, _ in entries)
    for _, size, entry in sorted(entries):
        if total <= limit:
            break
        with suppress(OSError), _marker(entry).open("ab") as marker:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (shutil.rmtree if entry.is_dir() else os.unlink)(entry)
            total -= size
