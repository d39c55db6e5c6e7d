"""What an MPI launcher has set up around this process, and whether a job can run in it."""

import os
import re
import shutil
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from montezuma_backward.errors import UserError

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK")
_HOST_SIZE_VARIABLES = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
_SHARED_MEMORY = Path("/dev/shm")
_SHARED_MIB_PER_RANK = 6  # MPICH 5 takes 5.2


def _first_set(variables: tuple[str, ...]) -> int | None:
    return next((int(os.environ[name]) for name in variables if name in os.environ), None)


def launcher_rank() -> int | None:
    """This process's rank in the launcher's eyes, or None if no launcher started it."""
    return _first_set(_RANK_VARIABLES)


def connect() -> Any:
    """The communicator of the launcher's ranks."""
    _check_shared_memory()
    try:
        with warnings.catch_warnings(action="ignore"):  # of a mismatch, refused below
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UserError(
            "An MPI launcher started this job, but mpi4py finds no MPI library. "
            "Load your cluster's MPI, or run `pip install mpich` and use its mpirun."
        ) from error
    size = MPI.COMM_WORLD.size
    for name in _SIZE_VARIABLES:
        if int(os.environ.get(name, size)) > size:
            raise UserError(
                f"The launcher started {os.environ[name]} ranks but the MPI library "
                f"({MPI.get_vendor()[0]}) sees {size}. Use the launcher that came with it."
            )
    return MPI.COMM_WORLD


def _check_shared_memory() -> None:
    """Without room there, MPI dies of a bus error as it starts."""
    ranks = _first_set(_HOST_SIZE_VARIABLES) or 1
    if ranks > 1 and _SHARED_MEMORY.is_dir():
        free, needed = shutil.disk_usage(_SHARED_MEMORY).free >> 20, ranks * _SHARED_MIB_PER_RANK
        if free < needed:
            raise UserError(
                f"{_SHARED_MEMORY} has {free} MiB free, and MPI needs {needed} MiB for {ranks} "
                "ranks. Enlarge it (in Docker, --shm-size=1g), or use fewer ranks."
            )


def unname_shared_memory() -> None:
    """Once all ranks have mapped it. MPICH leaves the file behind when a job is killed."""
    with suppress(OSError):
        for name in re.findall(rb"/dev/shm/mpich_\w+$", Path("/proc/self/maps").read_bytes(), re.M):
            Path(name.decode()).unlink(missing_ok=True)


def python_command(ranks: int | None = None) -> list[str]:
    """What starts this Python, alone or on that many ranks."""
    if ranks is None:
        return [sys.executable]
    mpirun = shutil.which("mpirun", path=Path(sys.executable).parent) or "mpirun"
    return [mpirun, "-n", str(ranks), sys.executable]
