"""Choose the device and fit the process to its share of the machine."""

import ctypes
import platform
import re

import cv2
import torch

from montezuma_backward.distributed import World
from montezuma_backward.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def choose_device(name: str, world: World) -> torch.device:
    """`auto` and `cuda` deal a host's GPUs out to its ranks."""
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


def fit_process(world: World) -> None:
    torch.set_num_threads(world.cores)
    cv2.setNumThreads(0)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every batch's buffers go back to the system and are faulted in again.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
