"""An egocentric crop around the player: a jump is timed alike wherever on the screen it is."""

import numpy as np
import torch
from torch import Tensor, nn

from montezuma_backward.models.layers import orthogonal
from montezuma_backward.models.player_locator import PlayerLocator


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
