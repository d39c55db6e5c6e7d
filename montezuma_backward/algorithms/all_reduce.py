"""Average a gradient across ranks, by the best means that their devices allow."""

import socket

import torch
import torch.distributed as dist
from torch import Tensor, nn

from montezuma_backward.runtime.mpi import AgreedError, World

_CPU = torch.device("cpu")


class GradientAllReduce:
    """`mpi` goes through host memory, and is right on any devices, shared ones too.

    `nccl` and `gloo` are torch's; they meet over TCP at an address that MPI hands out.

    Where ranks outnumber cores, each `team` leaves learning to its first rank: one large batch
    costs a core less than several small ones. Gradients are averaged among those `learners`.
    """

    def __init__(self, world: World, backend: str = "auto", device: torch.device = _CPU) -> None:
        self.world = world
        gpus = world.gather(
            str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
        )
        # NCCL refuses, or hangs, when two ranks share a device.
        own_gpus = None not in gpus and len(set(gpus)) == world.size and dist.is_nccl_available()
        if backend == "nccl" and not own_gpus:
            raise AgreedError(
                "gradient_backend=nccl needs a GPU of its own for every rank, and a torch built "
                "with NCCL. Use gradient_backend=auto."
            )
        if backend == "auto":
            backend = "nccl" if own_gpus else "mpi"
        self._through_torch = backend != "mpi" and world.size > 1
        in_teams = not (self._through_torch or any(gpus)) and device.type == "cpu"
        self.team, self.learners = world.teams() if in_teams else (World(), world)
        if self._through_torch:
            dist.init_process_group(
                backend, store=self._meet(), rank=world.rank, world_size=world.size
            )

    def _meet(self) -> dist.Store:
        world, host = self.world, socket.gethostname()
        if world.rank == 0:
            store = dist.TCPStore(host, 0, world.size, is_master=True, wait_for_workers=False)
        host, port = world.on_first_rank(lambda: (host, store.port))
        return store if world.rank == 0 else dist.TCPStore(host, port, world.size)

    def copy_from_first_rank(self, *modules: nn.Module) -> None:
        """Different processors can round the same seed's initial weights differently."""
        for module in modules:
            own = {name: tensor.cpu() for name, tensor in module.state_dict().items()}
            module.load_state_dict(self.world.on_first_rank(own.copy))

    def average(self, gradient: Tensor) -> None:
        if self.learners.size == 1:
            return
        if self._through_torch:
            dist.all_reduce(gradient)
        else:
            on_host = gradient.cpu()
            self.learners.sum(on_host.numpy())
            gradient.copy_(on_host)
        gradient /= self.learners.size

    def close(self) -> None:
        if self._through_torch:
            dist.destroy_process_group()
