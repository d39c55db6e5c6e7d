"""How much memory a job may use, and the refusal of one that needs more."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from montezuma_backward.errors import UserError

_PROCESS, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def _cgroup_limits() -> Iterator[int]:
    """Containers and Slurm limit a job through its cgroup, or through one above it."""
    with suppress(OSError):
        for line in (_PROCESS / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # absent, or "max"
                    yield int((_CGROUPS / controllers / folder / name).read_text())


def host_bytes() -> int:
    return min([os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES, *_cgroup_limits()])


def own_bytes() -> int:
    """What this process holds and shares with no other; 0 where the system does not say."""
    with suppress(OSError):
        _, resident, shared, *_ = map(int, (_PROCESS / "statm").read_text().split())
        return (resident - shared) * _PAGE_BYTES
    return 0


def require(needed_bytes: int, subject: str, cure: str) -> None:
    if needed_bytes > (limit := host_bytes()):
        raise UserError(
            f"{subject} needs about {needed_bytes / 1e9:,.1f} GB of memory, and this machine "
            f"allows {limit / 1e9:,.1f} GB. {cure}"
        )
