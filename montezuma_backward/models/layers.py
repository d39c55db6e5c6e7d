"""Layers with PPO's usual initialisation, within the limit on a network's size."""

import math
from typing import TypeVar, cast

from torch import Tensor, nn

from montezuma_backward.errors import UserError

MAX_WEIGHTS = 32_000_000  # with Adam's state, they must fit a checkpoint
RELU_GAIN = math.sqrt(2)
Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def check_size(more: int, *modules: nn.Module) -> None:
    """Call before allocating `more` weights, beside those that `modules` have."""
    have = sum(t.numel() for module in modules for t in (*module.parameters(), *module.buffers()))
    if have + more > MAX_WEIGHTS:
        raise UserError(
            f"The network would have more than the limit of {MAX_WEIGHTS:,} weights. Use "
            "fewer units, larger strides in policy.convolutions, or a smaller observation."
        )


def orthogonal(layer: Layer, gain: float = RELU_GAIN) -> Layer:
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(cast("Tensor", layer.bias))
    return layer
