"""Where the package's files are, and how it writes one without tearing it."""

import fcntl
import itertools
import os
import socket
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import platformdirs
from filelock import FileLock, Timeout

from montezuma_backward.errors import UserError, warn

CACHE_VARIABLE = "MONTEZUMA_BACKWARD_CACHE"
_QUIET_WAIT_SECONDS = 30.0


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it takes `~notes` as a plain name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def short_names(paths: Sequence[str | Path]) -> list[str]:
    """Each path less the folders that all share."""
    whole = [Path(path).resolve() for path in paths]
    shared = os.path.commonpath([path.parent for path in whole] or [Path()])
    return [str(path.relative_to(shared)) for path in whole]


def bundled(folder: str) -> Path:
    """`configs`, `demos` or `agents`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    packaged = package / "data" / folder
    return packaged if packaged.is_dir() else package.parent / folder


def bundled_names(folder: str) -> dict[str, Path]:
    """The files in `demos` or `agents`, by their names without the suffix."""
    files = sorted(bundled(folder).glob("*"))
    return {path.stem: path for path in files if path.suffix in (".demo", ".pt")}


def or_bundled(path: str | os.PathLike[str], folder: str) -> Path:
    """The user's own file if there is one, else any bundled file of that name."""
    own = user_path(path)
    return own if own.exists() else bundled_names(folder).get(os.fspath(path), own)


def cache_folder() -> Path:
    """The folder for what can be rebuilt from a demo."""
    default = platformdirs.user_cache_dir("montezuma_backward")
    folder = user_path(os.environ.get(CACHE_VARIABLE) or default)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    ending = f"-{zlib.crc32(socket.gethostname().encode()):x}.partial"
    partial = path.with_name(f".{path.name}.{os.getpid()}{ending}")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_orphans(path.parent, ending)
    try:
        with naming(path), partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _remove_orphans(folder: Path, ending: str) -> None:
    """The partial files of this host's processes that were killed as they wrote."""
    for partial in folder.glob(f".*{ending}"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(partial.name.removesuffix(ending).rpartition(".")[2]), 0)
            except ProcessLookupError:
                partial.unlink()


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A failed write does not say which file it was to."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def remove_partials(folder: Path) -> None:
    """What `atomic_write` has left, on any host. Only for the job that has claimed `folder`."""
    for partial in folder.glob(".*.[0-9]*.partial"):
        partial.unlink()


def claim(lock_file: Path, refusal: str) -> FileLock:
    """A held lock. With `flock`, the system drops it however the process ends."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file, thread_local=False)
    try:
        with naming(lock_file):
            lock.acquire(blocking=False)
    except Timeout as error:
        raise UserError(
            f"{refusal} If no job is, delete {lock_file}: on a file system without flock, a "
            "killed job leaves it behind."
        ) from error
    return lock


def _has_flock(lock_file: Path) -> bool:
    with suppress(FileNotFoundError), lock_file.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return True


@contextmanager
def waiting_lock(lock_file: Path) -> Iterator[None]:
    """Hold a lock once it is free. Without `flock` that may be never, so the wait is explained."""
    lock = FileLock(lock_file)
    try:
        held = lock.acquire(timeout=_QUIET_WAIT_SECONDS)
    except Timeout:
        if not _has_flock(lock_file):
            warn(
                f"Waiting for another job to prepare this demo. If no job is, delete {lock_file}: "
                "on a file system without flock, a killed job leaves it behind."
            )
        held = lock.acquire()
    with held:
        yield


def claim_output(out: Path) -> FileLock:
    """Make sure that `out` can be written, and that no other job is about to write it."""
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give out= a file, such as {out / 'new.demo'}.")
    refusal = f"Another job is writing {out}. Stop it, or give another out=."
    return claim(out.with_name(f".{out.name}.lock"), refusal)


def unused(path: Path) -> Path:
    """`path`, or the first of NAME-2, NAME-3 and so on that does not exist."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], others) if not name.exists())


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
