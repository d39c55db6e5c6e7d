"""What an MPI launcher has set up around this process, and whether a job can run in it."""

import os
import re
import shutil
import sys
import warnings
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from montezuma_backward.errors import UserError, warn

_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANK_VARIABLES = ("PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK")
_HOST_SIZE_VARIABLES = ("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE")
_SHARED_MEMORY = Path("/dev/shm")
_SHARED_MIB_PER_RANK = 6  # MPICH 5 takes 5.2


def _first_set(variables: tuple[str, ...]) -> int | None:
    return next((int(os.environ[name]) for name in variables if name in os.environ), None)


def launcher_rank() -> int | None:
    """This process's rank in the launcher's eyes, or None if no launcher started it."""
    # `srun --mpi=none` sets only Slurm's own variables. So does the shell of `srun --pty`.
    is_task = "SLURM_STEP_NUM_TASKS" in os.environ and "SLURM_PTY_PORT" not in os.environ
    return _first_set(_RANK_VARIABLES + ("SLURM_PROCID",) * is_task)


def is_alone() -> bool:
    return launcher_rank() is None or _first_set(_SIZE_VARIABLES) == 1


def is_open_mpi() -> bool:
    """Whether its `mpirun` started this process. That follows SIGTERM with SIGKILL at once."""
    return "OMPI_COMM_WORLD_RANK" in os.environ


def warn_of_idle_cores(cores: int) -> None:
    """`cores` are those of this host's ranks. Open MPI binds one or two ranks to a core each."""
    if is_open_mpi() and sys.platform == "linux":
        with suppress(OSError):  # in a container the launcher may be out of sight
            if cores < (allowed := len(os.sched_getaffinity(os.getppid()))):
                warn(
                    f"Open MPI has bound the ranks to {cores} of this host's {allowed} cores. "
                    "To use them all, give mpirun --bind-to none."
                )


def connect() -> Any:
    """The communicator of the launcher's ranks."""
    _check_shared_memory()
    _check_pmix()
    try:
        with warnings.catch_warnings(action="ignore"):  # of a mismatch, refused below
            from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UserError(
            "An MPI launcher started this job, but mpi4py finds no MPI library. "
            "Load your cluster's MPI, or run `pip install mpich` and use its mpirun."
        ) from error
    size = MPI.COMM_WORLD.size
    if (started := _first_set(_SIZE_VARIABLES) or size) > size:
        cure = "Use the launcher that came with it."
        if _first_set(_RANK_VARIABLES) is None:
            cure = "Give srun --mpi=pmi2 for MPICH, or --mpi=pmix for Open MPI."
        raise UserError(
            f"The launcher started {started} ranks but the MPI library "
            f"({MPI.get_vendor()[0]}) sees {size}. {cure}"
        )
    return MPI.COMM_WORLD


def _check_pmix() -> None:
    """mpi4py prefers pip's MPICH to any other library, and that aborts under PMIx."""
    chosen = "MPI4PY_LIBMPI" in os.environ
    if "PMIX_RANK" in os.environ and not chosen and any(metadata.distributions(name="mpich")):
        raise UserError(
            "The launcher uses PMIx, which the MPICH that pip installed does not support. For Open "
            "MPI, set MPI4PY_LIBMPI=libmpi.so.40 or run `pip uninstall mpich`. For MPICH, use its "
            "own mpirun, or srun --mpi=pmi2."
        )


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
