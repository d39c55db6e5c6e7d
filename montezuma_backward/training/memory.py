"""Estimate a run's memory from its sizes, to refuse one that cannot fit."""

import numpy as np
import torch
from torch import Tensor

from montezuma_backward.algorithms.learner import Rollout
from montezuma_backward.errors import UserError
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime import memory
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.build import Parts

# Both err low: a run that fits must not be refused.
_ENV_BYTES = 750_000  # an emulator
_WORKER_BYTES = 30_000_000


def _activation_bytes(policy: Policy, packed: Tensor) -> int:
    """What a forward pass keeps for the backward pass."""
    kept: dict[int, torch.UntypedStorage] = {}

    def keep(tensor: Tensor) -> Tensor:
        if tensor.layout == torch.strided:
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        policy(packed, policy.initial_hidden(len(packed)))
    return sum(storage.nbytes() for storage in kept.values())


def needs(parts: Parts, world: World) -> tuple[dict[str, int], dict[str, int]]:
    """A rank's bytes on its host and on its policy's device, by the change that would save them."""
    config, policy = parts.config, parts.policy.eval()
    observations = parts.replays[0].observations(np.zeros(4, np.int64))
    two, four = (_activation_bytes(policy, policy.pack(observations[:n])) for n in (2, 4))
    step = Rollout.empty(1, policy.pack(observations[:1]), policy.initial_hidden(1))
    step_bytes = sum(field.nbytes for field in step)
    # The difference leaves out the weights, and gradients add at least half as much again.
    sample_bytes = step_bytes + int(1.5 * (four - two) / 2)

    envs, workers = config.vector.envs_on_each(world.size), config.vector.workers
    envs_key = "vector.envs_per_rank" if config.vector.envs_per_rank else "vector.total_envs"
    evaluated = -(-config.evaluation.episodes // world.size) if config.evaluation.share else 0
    workers = world.cores - 1 if workers is None else workers
    env_bytes, steps = _ENV_BYTES + 2 * observations[0].nbytes, envs * config.ppo.rollout_steps
    on_host = {
        f"Lower {envs_key}": envs * env_bytes,
        "Lower evaluation.episodes": evaluated * env_bytes,
        "Lower vector.workers": (min(workers, envs) + min(workers, evaluated)) * _WORKER_BYTES,
    }
    imitated = config.imitation.batch_steps * config.imitation.enabled
    on_device = {
        f"Lower ppo.rollout_steps or {envs_key}": steps * step_bytes,
        f"Lower ppo.rollout_steps or {envs_key}, or raise ppo.minibatches": (
            steps // config.ppo.minibatches * sample_bytes
        ),
        "Lower imitation.batch_steps": imitated * sample_bytes,
    }
    return on_host, on_device


def _cure(sizes: dict[str, int]) -> str:
    return f"{max(sizes, key=sizes.__getitem__)}."


def check_memory(parts: Parts, world: World) -> None:
    on_host, on_device = needs(parts, world)
    if (device := parts.policy.device).type == "cuda":
        needed, limit = sum(on_device.values()), torch.cuda.mem_get_info(device)[1]
        if needed > limit:
            raise UserError(
                f"Each rank needs about {needed / 1e9:,.1f} GB of memory on its GPU, and {device} "
                f"has {limit / 1e9:,.1f} GB. {_cure(on_device)}"
            )
    else:
        on_host |= on_device
    needed = world.host_ranks * (memory.own_bytes() + sum(on_host.values()))
    memory.require(needed, "This run", _cure(on_host))
