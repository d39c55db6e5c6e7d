"""The policy: an encoder, a dense layer, a memory, and heads for the action and the value."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.config import PolicyConfig, components
from montezuma_backward.envs.replay import Replay
from montezuma_backward.models.distribution import Categorical, Distribution, Gaussian
from montezuma_backward.models.encoder import Encoder
from montezuma_backward.models.layers import RELU_GAIN, check_size, orthogonal
from montezuma_backward.models.memory import Memory


class Outputs(NamedTuple):
    logits: Tensor
    values: Tensor
    hidden: Tensor  # the memory's state after the last step
    features: Tensor  # what both heads read


class Policy(nn.Module):
    def __init__(
        self,
        shape: tuple[int, ...],
        action_count: int,
        config: PolicyConfig,
        initialise: bool = True,
        action_bounds: np.ndarray | None = None,
    ) -> None:
        """Without `initialise` it is quicker to make, for weights that are about to be loaded.

        With `action_bounds`, as [low, high], an action is `action_count` numbers.
        """
        super().__init__()
        self.observation_shape, self.action_count = tuple(shape), action_count
        self.mixed_precision = False
        check_size(math.prod(shape))
        name = config.encoder or ("convolutional" if len(shape) > 1 else "mlp")
        encoder = components.load("policy.encoder", name, Encoder)
        memory = components.load("policy.kind", config.kind, Memory)

        def linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
            check_size(inputs * outputs, self)
            layer = nn.Linear(inputs, outputs)
            return orthogonal(layer, gain) if initialise else layer

        units = config.get(config.units_key)
        self.encoder = encoder(self.observation_shape, config).eval()
        self.dense = linear(self.encoder.output_size(), units, RELU_GAIN)
        self.norm = nn.LayerNorm(units)
        self.memory = memory(units)
        self.distribution: Distribution = (
            Categorical(action_count) if action_bounds is None else Gaussian(action_bounds)
        )
        self.feature_size = self.memory.output_size
        self.logits = linear(self.feature_size, self.distribution.size, 0.01)
        self.value = linear(self.feature_size, 1, 0.1)

    @property
    def device(self) -> torch.device:
        return self.norm.weight.device

    @property
    def recurrent(self) -> bool:
        return self.memory.state_size > 0

    def initial_hidden(self, *shape: int) -> Tensor:
        return torch.zeros(*shape, self.memory.state_size, device=self.device)

    def fit(self, replays: Sequence[Replay]) -> None:
        """Fit a new policy's encoder to the demos."""
        self.encoder.fit(replays)
        self._take_added_outputs()

    def adapt(self, replays: Sequence[Replay]) -> None:
        """Let a trained encoder take in new demos."""
        self.encoder.adapt(replays)
        self._take_added_outputs()

    def _take_added_outputs(self) -> None:
        """Those of the encoder begin with no effect."""
        added = self.encoder.output_size() - self.dense.in_features
        self.dense.weight = nn.Parameter(functional.pad(self.dense.weight.detach(), (0, added)))
        self.dense.in_features += added

    def pack(self, observations: np.ndarray) -> Tensor:
        """A batch as the encoder wants it, on the policy's device."""
        packed = torch.from_numpy(np.ascontiguousarray(self.encoder.pack(observations)))
        # Pixels reach a GPU as bytes, from pinned memory, and become floats there.
        if self.device.type == "cuda":
            return packed.pin_memory().to(self.device, non_blocking=True)
        return packed.to(self.device)

    def encode(self, packed: Tensor, rows: Tensor | None = None) -> Tensor:
        # The heads stay in float32: bfloat16 is too coarse for a probability ratio near 1.
        halved = self.mixed_precision
        with torch.autocast(packed.device.type, torch.bfloat16) if halved else nullcontext():
            x = self.encoder(packed) if rows is None else self.encoder.encode_rows(packed, rows)
            x = self.dense(x)
        return functional.relu(self.norm(x.float()))

    def _heads(self, features: Tensor, hidden: Tensor, critic: Tensor | None) -> Outputs:
        values = self.value(features if critic is None else critic.view_as(features)).squeeze(-1)
        return Outputs(self.distribution.completed(self.logits(features)), values, hidden, features)

    def forward(self, packed: Tensor, hidden: Tensor) -> Outputs:
        """One step of a batch."""
        features, hidden = self.memory(self.encode(packed), hidden)
        return self._heads(features, hidden, self.encoder.critic_features(packed))

    @torch.no_grad()
    def is_finite_on(self, observation: np.ndarray) -> bool:
        """Finite weights can still be so large that what they compute is not."""
        outputs = self.eval()(self.pack(observation[None]), self.initial_hidden(1))
        return all(bool(values.isfinite().all()) for values in (*outputs, *self.parameters()))

    def unroll(
        self, packed: Tensor, hidden: Tensor, starts: Tensor, columns: Tensor | None = None
    ) -> Outputs:
        """As `forward`, over (time, batch). `hidden[t]` is read at t = 0 and where `starts[t]`.

        With `columns`, the batch is `packed[:, columns]`.
        """
        rows = None
        if columns is not None:
            times = torch.arange(len(packed), device=packed.device)
            rows = (packed.shape[1] * times[:, None] + columns).flatten()
        encoded = self.encode(packed.flatten(0, 1), rows).unflatten(0, (len(packed), -1))
        features, hidden = self.memory.unroll(encoded, hidden, starts)
        return self._heads(
            features, hidden, self.encoder.critic_features(packed.flatten(0, 1), rows)
        )
