"""The interface of the part of a policy that reads observations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from montezuma_backward.config import PolicyConfig
from montezuma_backward.envs.replay import Replay
from montezuma_backward.errors import UserError


class Encoder(nn.Module, ABC):
    """`shape` is that of one observation.

    For Atari that is uint8 (stack, height, width), oldest frame first, with a last axis of 3 for
    RGB. For other environments, an encoder of your own gets a vector of float32.
    """

    def __init__(self, shape: tuple[int, ...], config: PolicyConfig) -> None:
        super().__init__()
        self.shape, self.config = shape, config

    @abstractmethod
    def forward(self, packed: Tensor) -> Tensor:
        """From a batch, as `pack` gave it, to a vector of floats for each observation."""

    def encode_rows(self, packed: Tensor, rows: Tensor) -> Tensor:
        """As `forward`, for a minibatch of a rollout."""
        return self(packed.index_select(0, rows))

    def pack(self, observations: np.ndarray) -> np.ndarray:
        """Preprocessing that learns nothing. It runs once a step, and rollouts keep its result."""
        return np.array(observations)

    def fit(self, replays: Sequence[Replay]) -> None:
        """Look at the demos before a new run. Keep what is found in buffers, to have it saved."""

    def adapt(self, replays: Sequence[Replay]) -> None:
        """As `fit`, but for a trained encoder. It may add outputs after the ones that it has."""

    def observe(self, packed: Tensor, summed: Callable[[np.ndarray], np.ndarray]) -> None:
        """Take in a rollout after its update. `summed` adds an array up over the ranks."""

    def critic_features(self, packed: Tensor, rows: Tensor | None = None) -> Tensor | None:
        """What the value head reads, as wide as the dense layer; None to share the actor's."""
        return None

    @torch.no_grad()
    def output_size(self) -> int:
        blank = np.zeros((2, *self.shape), np.uint8 if len(self.shape) > 1 else np.float32)
        shape = tuple(self(torch.from_numpy(self.pack(blank))).shape)
        if len(shape) != 2 or shape[0] != 2:
            raise UserError(
                f"{type(self).__name__} gives shape {shape} for 2 observations. It must give one "
                "vector for each: end it with nn.Flatten()."
            )
        return int(shape[1])


class FlatEncoder(Encoder):
    def forward(self, packed: Tensor) -> Tensor:
        return packed.flatten(1).float()
