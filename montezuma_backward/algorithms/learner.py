"""The interface of a learner, and the experience that it learns from."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor


class Rollout(NamedTuple):
    """Every field is (time, environment, ...). All of it is the agent's own play: the demo's
    burn-in frames only ever reach it as a `hidden` state.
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
    def empty(
        cls, steps: int, packed: Tensor, hidden: Tensor, action_shape: tuple[int, ...] = ()
    ) -> "Rollout":
        """`packed` and `hidden` are like those of one step."""

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(steps, len(packed), *shape, dtype=dtype, device=packed.device)

        return cls(
            observations=zeros(*packed.shape[1:], dtype=packed.dtype),
            hidden=zeros(hidden.shape[1]),
            starts=zeros(dtype=torch.bool),
            logit_scales=zeros(),
            actions=zeros(*action_shape) if action_shape else zeros(dtype=torch.int64),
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


class Learner(Protocol):
    """Every rank calls every method together. Ranks that begin with the same weights keep them."""

    def pretrain(self) -> None:
        """Learn what can be learned before any play."""

    def update(self, rollout: Rollout, progress: float) -> dict[str, float]:
        """Returns metrics, with the `skipped_share` of steps that were not finite.

        `progress` goes from 0 to 1 over a run's budget, for schedules to follow.
        """

    def state_dict(self) -> dict[str, Any]:
        """All but the policy's weights."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
