"""The experience that one update learns from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from montezuma_backward.ppo.networks import Policy


class Rollout(NamedTuple):
    """Every field is (time, environment, ...). All of it is the agent's own play: the demo's
    warm-up frames only ever reach it as a `hidden` state.
    """

    observations: Tensor  # as `Policy.pack` gives them
    hidden: Tensor  # the state that the step was given
    starts: Tensor  # whether the step is its episode's first
    logit_scales: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    next_values: Tensor
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor

    @classmethod
    def empty(cls, steps: int, envs: int, policy: Policy, pixel_type: torch.dtype) -> "Rollout":
        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(steps, envs, *shape, dtype=dtype, device=policy.device)

        return cls(
            observations=zeros(*policy.packed_shape, dtype=pixel_type),
            hidden=zeros(policy.hidden_units),
            starts=zeros(dtype=torch.bool),
            logit_scales=zeros(),
            actions=zeros(dtype=torch.int64),
            log_probs=zeros(),
            values=zeros(),
            next_values=zeros(),
            rewards=zeros(),
            terminated=zeros(dtype=torch.bool),
            truncated=zeros(dtype=torch.bool),
        )

    def to_bytes(self) -> np.ndarray:
        return np.concatenate([field.numpy().ravel().view(np.uint8) for field in self])

    def joined(self, shares: np.ndarray) -> "Rollout":
        """One rollout with all environments of `shares`: rows of bytes, each shaped like this."""
        fields, first = [], 0
        for like in (field.numpy() for field in self):
            parts = shares[:, first : first + like.nbytes].view(like.dtype)
            fields.append(torch.from_numpy(np.hstack([p.reshape(like.shape) for p in parts])))
            first += like.nbytes
        return Rollout(*fields)
