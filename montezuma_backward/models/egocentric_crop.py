"""An egocentric crop around the player: a jump is timed alike wherever on the screen it is."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.models.layers import orthogonal
from montezuma_backward.models.player_locator import PlayerLocator

_POOL, _FLAT_SHADES = 2, 50  # scenery with less contrast than this is not amplified
_PLACE_PIXELS = 4
_SCENERY_GAIN, _PLACE_GAIN = 6, 4  # each is then about as strong as a sprite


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


class Landmarks:
    """What background subtraction hides: the walls around the player, and where a faint one is."""

    def __init__(self, window: tuple[int, int], screen: Sequence[int]) -> None:
        self._rows, self._columns = (torch.arange(side // _PLACE_PIXELS + 1) for side in screen)
        self.size = math.prod(-(-side // _POOL) for side in window)
        self.size += len(self._rows) * len(self._columns)

    def __call__(self, scenery: Tensor, centres: Tensor) -> Tensor:
        """The crops of the backgrounds, normalised, and a radial basis code of their centres."""
        grey = scenery.mean(-1) if scenery.ndim == 5 else scenery
        walls = functional.avg_pool2d(grey, _POOL, ceil_mode=True).flatten(1)
        walls -= walls.mean(1, keepdim=True)
        walls /= walls.norm(dim=1, keepdim=True) + _FLAT_SHADES
        rows, columns = (
            (-(grid - centre[:, None] / _PLACE_PIXELS).square() / 2).exp()
            for grid, centre in zip((self._rows, self._columns), centres.T, strict=True)
        )
        place = (rows[:, :, None] * columns[:, None]).flatten(1)
        return torch.cat([_SCENERY_GAIN * walls, _PLACE_GAIN * place], 1)


class EgocentricCrop(nn.Module):
    """`cut` is done once for each observation, and `forward` in every epoch."""

    size = 128

    def __init__(
        self, window: tuple[int, int], channels: int, landmarks: Landmarks | None = None
    ) -> None:
        super().__init__()
        self._window, self._landmarks = window, landmarks
        self.locator = PlayerLocator()
        inputs = math.prod(window) * channels + (landmarks.size if landmarks else 0)
        self.dense = orthogonal(nn.Linear(inputs, self.size))
        self.packed_bytes = 2 * self.dense.in_features

    @torch.no_grad()
    def cut(
        self, stacks: np.ndarray, backgrounds: np.ndarray, mixing: Tensor, level: int | None = None
    ) -> np.ndarray:
        """The bytes of each crop, less its background and with the encoder's `mixing` applied.

        With a `level`, the stacks show that shade in place of their backgrounds.
        """
        newest = stacks[:, -1].astype(np.float32) - (level or backgrounds)
        foreground = torch.from_numpy(newest[..., -1] if newest.ndim == 4 else newest)
        centres = self.locator(foreground.to(mixing.device)).cpu().numpy()
        scenery = crops(backgrounds[:, None], centres, self._window).astype(np.float32)
        near = crops(stacks, centres, self._window) - (np.float32(level) if level else scenery)
        channels_last = torch.from_numpy(near).movedim(1, 3).flatten(3)
        mixed = channels_last @ (255 * mixing.cpu()).round().T  # whole numbers, so it is exact
        if self._landmarks:
            marks = self._landmarks(torch.from_numpy(scenery), torch.from_numpy(centres))
            mixed = torch.cat([mixed.flatten(1), 255 * marks], 1)
        return mixed.short().flatten(1).numpy().view(np.uint8)

    def forward(self, packed: Tensor) -> Tensor:
        near = packed.view(torch.int16).float().mul_(1 / 255)
        return self.dense(near).relu_()
