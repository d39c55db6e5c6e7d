"""An egocentric crop around the player: a jump is timed alike wherever on the screen it is."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.models.layers import orthogonal

_CELL = 4
_KERNEL, _PADDING, _CHANNELS = (12, 8), (4, 2), 16
_FIT_BATCHES, _FIT_IMAGES = 400, 32
_SPREAD = 1.5  # pixels by which a label may be off


class PlayerLocator(nn.Module):
    """A small detector. Each cell of a grid gives a logit for holding the player, and an offset.

    Fitted once to the demo. Its weights are buffers, so that no optimiser takes them up.
    """

    filters: Tensor
    bias: Tensor
    head: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("filters", torch.randn(_CHANNELS, 1, *_KERNEL) * 0.1)
        self.register_buffer("bias", torch.zeros(_CHANNELS))
        self.register_buffer("head", torch.randn(_CHANNELS, 3) * 0.1)

    def _cells(self, images: Tensor) -> tuple[Tensor, int]:
        """(batch, cell, [logit, row offset, column offset]), and the cells in a row."""
        x = functional.conv2d(
            images[:, None], self.filters / 64, self.bias, _CELL, _PADDING
        ).relu_()
        return x.flatten(2).mT @ self.head, x.shape[-1]

    @staticmethod
    def _positions(cells: Tensor, offsets: Tensor, columns: int) -> Tensor:
        return (torch.stack([cells // columns, cells % columns], -1) + 0.5) * _CELL + offsets

    def forward(self, images: Tensor) -> Tensor:
        """[row, column] for each image, given without its background."""
        cells, columns = self._cells(images)
        best = cells[..., 0].argmax(1)
        return self._positions(best, cells[torch.arange(len(best)), best, 1:], columns)

    def fit(self, images: Tensor, positions: Tensor) -> None:
        """Maximise the likelihood of `positions` under the mixture of the cells, by RMSProp."""
        weights = [buffer.requires_grad_() for buffer in self.buffers()]
        squares = [torch.zeros_like(weight) for weight in weights]
        for batch in range(_FIT_BATCHES):
            chosen = torch.randint(len(images), (_FIT_IMAGES,))
            shift = torch.randint(-2, 2, (2,))  # the demo need not show every position in a cell
            cells, columns = self._cells(images[chosen].roll(shift.tolist(), (1, 2)))
            guesses = self._positions(torch.arange(cells.shape[1]), cells[..., 1:], columns)
            errors = (guesses - (positions[chosen] + shift)[:, None]).abs().sum(-1)
            loss = -(cells[..., 0].log_softmax(1) - errors / _SPREAD).logsumexp(1).mean()
            rate = 0.02 * (1 - batch / _FIT_BATCHES)
            with torch.no_grad():
                for weight, square, gradient in zip(
                    weights, squares, torch.autograd.grad(loss, weights), strict=True
                ):
                    square.lerp_(gradient.square(), max(0.02, 1 / (batch + 1)))
                    weight -= rate * gradient / (square.sqrt() + 1e-8)
        for weight in weights:
            weight.requires_grad_(False)


def crops(stacks: np.ndarray, centres: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Windows of `size` from (batch, frames, height, width, ...). Past an edge, it repeats."""
    count, frames, height, width, *colours = stacks.shape
    windows = np.empty((count, frames, *size, *colours), stacks.dtype)
    corners = (np.rint(centres).astype(int) - np.floor_divide(size, 2)).tolist()
    for window, stack, (top, left) in zip(windows, stacks, corners, strict=True):
        if 0 <= top <= height - size[0] and 0 <= left <= width - size[1]:
            window[:] = stack[:, top : top + size[0], left : left + size[1]]
        else:
            rows = stack.take(np.arange(top, top + size[0]), 1, mode="clip")
            window[:] = rows.take(np.arange(left, left + size[1]), 2, mode="clip")
    return windows


class EgocentricCrop(nn.Module):
    """`cut` is done once for each observation, and `forward` in every epoch."""

    size = 128

    def __init__(self, window: tuple[int, int], channels: int) -> None:
        super().__init__()
        self._window = window
        self.locator = PlayerLocator()
        self.dense = orthogonal(nn.Linear(window[0] * window[1] * channels, self.size))
        self.packed_bytes = 2 * self.dense.in_features

    @torch.no_grad()
    def cut(self, stacks: np.ndarray, backgrounds: np.ndarray, mixing: Tensor) -> np.ndarray:
        """The bytes of each crop, less its background and with the encoder's `mixing` applied."""
        newest = stacks[:, -1].astype(np.float32) - backgrounds
        newest = torch.from_numpy(newest[..., -1] if newest.ndim == 4 else newest)
        centres = self.locator(newest.to(mixing.device)).cpu().numpy()
        near = crops(stacks, centres, self._window).astype(np.float32)
        near -= crops(backgrounds[:, None], centres, self._window)
        channels_last = torch.from_numpy(near).movedim(1, 3).flatten(3)
        mixed = channels_last @ (255 * mixing.cpu()).round().T  # whole numbers, so it is exact
        return mixed.short().flatten(1).numpy().view(np.uint8)

    def forward(self, packed: Tensor) -> Tensor:
        near = packed.view(torch.int16).float().mul_(1 / 255)
        return self.dense(near).relu_()
