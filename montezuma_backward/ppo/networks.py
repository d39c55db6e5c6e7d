"""The policy: an encoder, an optional GRU, and heads for the logits and the value."""

import math
from contextlib import nullcontext
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.config import PolicyConfig
from montezuma_backward.errors import UserError

# A moving sprite changes a few pixels, so centred input is far smaller than the raw screen.
_CENTERED_GAIN = 4.0


def _initialised(layer: nn.Linear | nn.Conv2d, gain: float = math.sqrt(2)) -> nn.Module:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


class PixelEncoder(nn.Module):
    """Convolutions over a frame stack, packed as (batch, height, width, stack * colours)."""

    mean_image: Tensor
    mixing: Tensor

    def __init__(self, shape: tuple[int, ...], config: PolicyConfig) -> None:
        super().__init__()
        stack, height, width = shape[:3]
        colours = math.prod(shape[3:])
        channels = stack * colours
        self.packed_shape = (height, width, channels)
        self._centers = config.center_input
        self.register_buffer("mean_image", torch.zeros(self.packed_shape))
        # Row i says what input channel i shows, as a sum of the stack's frames.
        mixing = torch.eye(stack)
        if config.center_input:
            mixing[:-1, -1] = -1
            mixing *= _CENTERED_GAIN
        self.register_buffer("mixing", torch.kron(mixing, torch.eye(colours)) / 255, False)
        self.convolutions = nn.ModuleList()
        for out_channels, kernel, stride in config.convolutions:
            if kernel > min(height, width):
                raise UserError(
                    f"A {shape[1]}x{shape[2]} observation is too small for policy.convolutions. "
                    "Use a larger one, or smaller kernels and strides."
                )
            self.convolutions.append(
                _initialised(nn.Conv2d(channels, out_channels, kernel, stride))
            )
            channels = out_channels
            height, width = (height - kernel) // stride + 1, (width - kernel) // stride + 1
        self.outputs = channels * height * width

    def forward(self, packed: Tensor) -> Tensor:
        x = packed.float() if packed.dtype == torch.uint8 else packed * 255
        if self._centers:
            x -= self.mean_image
        first, *others = cast("list[nn.Conv2d]", self.convolutions)
        # Scaling and differencing are linear, so they cost less in the weights than in the input.
        weight = (first.weight.movedim(1, -1) @ self.mixing).movedim(-1, 1)
        x = functional.conv2d(x.permute(0, 3, 1, 2), weight, first.bias, first.stride).relu_()
        for convolution in others:
            x = convolution(x).relu_()
        return x.permute(0, 2, 3, 1).flatten(1)


class Policy(nn.Module):
    """Reads frame stacks, or flat vectors. The feed-forward form has a hidden state of width 0."""

    def __init__(self, shape: tuple[int, ...], action_count: int, config: PolicyConfig) -> None:
        super().__init__()
        self.observation_shape, self.action_count = tuple(shape), action_count
        self.mixed_precision = False
        recurrent = config.kind == "gru"
        units = config.gru_units if recurrent else config.feedforward_units
        self.hidden_units = units if recurrent else 0
        self.pixels = PixelEncoder(shape, config) if len(shape) > 1 else None
        self.packed_shape = self.pixels.packed_shape if self.pixels else self.observation_shape
        self.dense = _initialised(
            nn.Linear(self.pixels.outputs if self.pixels else shape[0], units)
        )
        self.norm = nn.LayerNorm(units)
        self.gru = nn.GRUCell(units, units) if recurrent else None
        self.logits = _initialised(nn.Linear(units + self.hidden_units, action_count), 0.01)
        self.value = _initialised(nn.Linear(units + self.hidden_units, 1), 0.1)

    @property
    def device(self) -> torch.device:
        return self.norm.weight.device

    def center_on(self, images: np.ndarray) -> None:
        """Take the mean of `images`, single uint8 frames, as the background."""
        if self.pixels:
            mean = torch.from_numpy(images.mean(axis=0, dtype=np.float32))
            stack = self.observation_shape[0]
            self.pixels.mean_image.copy_(torch.atleast_3d(mean).repeat(1, 1, stack))

    def pack(self, observations: np.ndarray, out: Tensor | None = None) -> Tensor:
        """Copy a batch to the device, channels last: convolutions take half the time that way."""
        if out is None:
            dtype = torch.uint8 if observations.dtype == np.uint8 else torch.float32
            out = torch.empty(
                len(observations), *self.packed_shape, dtype=dtype, device=self.device
            )
        # Pixels reach a GPU as bytes, from pinned memory, and become floats there.
        on_host = out if out.is_cpu else torch.empty_like(out, device="cpu", pin_memory=out.is_cuda)
        if self.pixels:
            for stack, packed in zip(observations, on_host.numpy(), strict=True):
                cv2.merge(list(stack.astype(packed.dtype, copy=False)), packed)
        else:
            on_host.numpy()[:] = observations
        return out if out.is_cpu else out.copy_(on_host, non_blocking=out.is_cuda)

    def encode(self, packed: Tensor) -> Tensor:
        # The heads stay in float32: bfloat16 is too coarse for a probability ratio near 1.
        halved = self.mixed_precision
        with torch.autocast(packed.device.type, torch.bfloat16) if halved else nullcontext():
            x = self.dense(self.pixels(packed) if self.pixels else packed.float())
        return functional.relu(self.norm(x.float()))

    def advance(self, features: Tensor, hidden: Tensor) -> Tensor:
        return self.gru(features, hidden) if self.gru else hidden

    def heads(self, features: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        joined = torch.cat([hidden, features], -1) if self.gru else features
        return self.logits(joined), self.value(joined).squeeze(-1)

    def forward(self, packed: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """One step: the logits, the value and the next hidden state."""
        features = self.encode(packed)
        hidden = self.advance(features, hidden)
        return *self.heads(features, hidden), hidden

    def unroll(
        self, packed: Tensor, hidden: Tensor, starts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """As `forward`, over (time, batch). `hidden[t]` is read at t = 0 and where `starts[t]`."""
        features = self.encode(packed.flatten(0, 1)).unflatten(0, packed.shape[:2])
        if self.gru:
            states = [hidden[0]]
            for features_t, hidden_t, starts_t in zip(features, hidden, starts, strict=True):
                states.append(
                    self.gru(features_t, torch.where(starts_t[:, None], hidden_t, states[-1]))
                )
            hidden = torch.stack(states[1:])
        return *self.heads(features, hidden), hidden[-1]
