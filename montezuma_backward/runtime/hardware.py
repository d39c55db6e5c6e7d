"""Choose the device and fit the process to its share of the machine."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import torch

from montezuma_backward.errors import UserError
from montezuma_backward.runtime.mpi import World

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def choose_device(name: str, world: World) -> torch.device:
    """`auto` and `cuda` share a host's GPUs among its ranks."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if name == "mps" and torch.backends.mps.is_available():
        return torch.device(name)
    if gpus and (cuda := re.fullmatch(r"auto|cuda(?::(\d+))?", name)):
        index = int(cuda[1] or world.local_rank % gpus)
        if index < gpus:
            torch.cuda.set_device(index)  # or pinned memory and NCCL would wake GPU 0 as well
            return torch.device("cuda", index)
    raise UserError(
        f"device={name} is not available: torch sees {gpus} CUDA devices. Use device=auto or cpu."
    )


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def fitted_process(world: World) -> Iterator[None]:
    cv2.setNumThreads(0)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every batch's buffers go back to the system and are faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    with torch_threads(world.cores):
        yield
