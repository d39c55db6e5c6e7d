"""Where the package's files are, and how it writes one without tearing it."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import platformdirs

CACHE_VARIABLE = "MONTEZUMA_BACKWARD_CACHE"


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it takes `~notes` as a plain name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def bundled(folder: str) -> Path:
    """`configs` or `demos`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    packaged = package / "data" / folder
    return packaged if packaged.is_dir() else package.parent / folder


def cache_folder() -> Path:
    """The folder for what can be rebuilt from a demo."""
    default = platformdirs.user_cache_dir("montezuma_backward")
    folder = user_path(os.environ.get(CACHE_VARIABLE) or default)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def new_folder(parent: str, label: str) -> Path:
    """Make a folder named for `label` and the time, never one that exists."""
    Path(parent).mkdir(parents=True, exist_ok=True)
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        path = Path(parent, stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path
