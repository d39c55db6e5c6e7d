"""The first convolutions, computed only where an image differs from its background.

The image is cut into square patches, as wide as the first layer's stride. In most games about one
patch in eight is not zero once the background is subtracted.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.models.layers import check_size

# A row of a patch is compared and copied as one integer.
_WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
Grid = tuple[int, int]


class ScatterConv(nn.Module):
    """A convolution of a grid of mostly zeros. Each other cell adds to the outputs it reaches."""

    targets: Tensor  # for each cell and tap of the kernel, the output, or -1
    taps_used: Tensor  # for each output, which taps are not on padding

    def __init__(self, grid: Grid, out_grid: Grid, kernel: int, stride: int) -> None:
        super().__init__()
        check_size(out_grid[0] * out_grid[1] * kernel**2 * 8)
        self.out_grid, self._outputs = out_grid, out_grid[0] * out_grid[1]
        rows, columns, down, across = np.indices((*out_grid, kernel, kernel)).reshape(4, -1)
        outputs, taps = rows * out_grid[1] + columns, down * kernel + across
        rows, columns = rows * stride + down, columns * stride + across
        inside = (rows < grid[0]) & (columns < grid[1])
        targets = np.full((grid[0] * grid[1], kernel**2), -1)
        targets[(rows * grid[1] + columns)[inside], taps[inside]] = outputs[inside]
        self.register_buffer("targets", torch.from_numpy(targets), False)
        self.register_buffer("taps_used", torch.tensor(inside).view(-1, kernel**2).float(), False)

    def forward(
        self, values: Tensor, samples: Tensor, cells: Tensor, weight: Tensor, empty: Tensor
    ) -> Tensor:
        """`weight` is (inputs, taps, channels), and `empty` is the batch's output for all zeros."""
        targets = self.targets.index_select(0, cells)
        used = (targets >= 0).flatten().nonzero()[:, 0]
        places = (targets + self._outputs * samples[:, None]).flatten().index_select(0, used)
        terms = (values @ weight.flatten(1)).view(-1, weight.shape[-1]).index_select(0, used)
        return empty.flatten(0, 1).index_add(0, places, terms.to(empty.dtype)).view(empty.shape)


class SparseStem(nn.Module):
    """Stands in for the first layer, and the second too if the first's kernels do not overlap."""

    first_words: Tensor  # of each patch, in a packed row
    patch_words: Tensor  # from there

    @staticmethod
    def fits(shape: tuple[int, ...], first: nn.Conv2d, padding: tuple[int, ...]) -> bool:
        kernel, stride = first.kernel_size[0], first.stride[0]
        aligned = stride in _WORDS and not (kernel % stride or shape[2] % stride or any(padding))
        return len(shape) == 3 and aligned

    def __init__(self, shape: tuple[int, ...], layers: list[nn.Conv2d], grids: list[Grid]) -> None:
        """`shape` is (frames, height, width), and `grids` are the sizes of the layers' outputs."""
        super().__init__()
        frames, height, width = shape
        self._side = side = layers[0].stride[0]
        self._span = layers[0].kernel_size[0] // side
        self._grid = rows, columns = height // side, width // side
        self.patches = rows * columns
        self.depth = 2 if self._span == 1 and len(layers) > 1 else 1
        if self.depth == 2:
            self.scatter = ScatterConv(
                self._grid, grids[1], layers[1].kernel_size[0], layers[1].stride[0]
            )
        else:
            self.scatter = ScatterConv(self._grid, grids[0], self._span, 1)
        firsts = torch.arange(rows)[:, None] * side * columns + torch.arange(columns)
        within = (torch.arange(frames)[:, None] * height + torch.arange(side)) * columns
        self.register_buffer("first_words", firsts.flatten(), False)
        self.register_buffer("patch_words", within.flatten(), False)

    def changed(self, frames: np.ndarray, backgrounds: np.ndarray) -> np.ndarray:
        """For each of a batch of stacks, which patches differ from its background."""
        (rows, columns), side = self._grid, self._side
        differs = (frames.view(f"u{side}") != backgrounds.view(f"u{side}")[:, None]).any(axis=1)
        return (
            differs[:, : rows * side]
            .reshape(-1, rows, side, columns)
            .any(axis=2)
            .reshape(len(frames), -1)
        )

    def cut(self, images: Tensor) -> Tensor:
        """(image, height, width) as one row of floats for each image and patch."""
        (rows, columns), side = self._grid, self._side
        patches = images[:, : rows * side].reshape(-1, rows, side, columns, side).transpose(2, 3)
        return patches.reshape(-1, 1, side**2).float()

    def forward(
        self,
        packed: Tensor,
        changed: Tensor,
        nearest: Tensor,
        backgrounds: Tensor,
        weight: Tensor,
        layers: list[nn.Conv2d],
    ) -> Tensor:
        """The feature maps after `depth` layers. `weight` takes the place of the first layer's.

        Each row of `packed` begins with its frames, and `backgrounds` are as `cut` gives them.
        """
        side, span, scatter, count = self._side, self._span, self.scatter, len(packed)
        samples, cells = changed.nonzero().unbind(1)
        words = packed.view(_WORDS[side])
        firsts = samples * words.shape[1] + self.first_words.index_select(0, cells)
        pixels = words.take(firsts[:, None] + self.patch_words).view(torch.uint8)
        x = pixels.unflatten(1, (-1, side**2)).float()
        x -= backgrounds.index_select(0, nearest.index_select(0, samples) * self.patches + cells)
        x, (bias, *later_biases) = x.flatten(1), (cast("Tensor", layer.bias) for layer in layers)
        if self.depth == 1:
            # One tap for each of the patches that the kernel covers.
            taps = weight.view(*weight.shape[:2], span, side, span, side).permute(1, 3, 5, 2, 4, 0)
            taps, empty = (
                taps.reshape(x.shape[1], span**2, -1),
                bias.expand(len(scatter.taps_used), -1),
            )
        else:
            # Where nothing moves, the first layer gives relu(bias). Only the rest is scattered.
            still = bias.relu()
            x = functional.linear(x, weight.flatten(1), bias).relu_() - still
            taps = layers[1].weight.flatten(2).permute(1, 2, 0).contiguous()
            empty = (
                scatter.taps_used @ (still @ taps.flatten(1)).view(taps.shape[1:]) + later_biases[0]
            )
        maps = scatter(x, samples, cells, taps, empty.expand(count, -1, -1)).relu_()
        return maps.unflatten(1, scatter.out_grid).permute(0, 3, 1, 2)
