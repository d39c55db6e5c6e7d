"""The first convolutions, computed only where an image differs from its background.

The image is cut into square patches, as wide as the first layer's stride. In most games about one
patch in eight is not zero once the background is subtracted.
"""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from montezuma_backward.models.layers import check_size

# A row of a patch is compared and copied as one integer.
_WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64}
Grid = tuple[int, int]
Found = tuple[Tensor, Tensor, list[int]]


class _ScatterSum(torch.autograd.Function):
    """relu(empty + terms at their places), without the copies that autograd would make.

    Each sample has one spare place after its outputs, for terms that belong to none.
    """

    @staticmethod
    def forward(context: Any, terms: Tensor, places: Tensor, empty: Tensor, count: int) -> Tensor:
        sums = functional.pad(empty, (0, 0, 0, 1), value=-torch.inf).repeat(count, 1)
        sums = sums.index_add_(0, places, terms).relu_().view(count, -1, sums.shape[1])
        context.save_for_backward(places, sums)
        return sums

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        places, sums = context.saved_tensors
        gradient = torch.ops.aten.threshold_backward(gradient, sums, 0)
        return gradient.flatten(0, 1).index_select(0, places), None, gradient.sum(0)[:-1], None


class ScatterConv(nn.Module):
    """A convolution of a grid of mostly zeros. Each other cell adds to the outputs it reaches.

    With a stride, a cell meets only some of the kernel's taps. Cells that meet the same ones are
    of one phase, and share a matrix product.
    """

    phases: Tensor  # of each cell
    targets: Tensor  # for each cell and tap of its phase, the output; a spare one past the edge
    taps_used: Tensor  # for each output, which taps are not on padding

    def __init__(self, grid: Grid, out_grid: Grid, kernel: int, stride: int) -> None:
        super().__init__()
        check_size(out_grid[0] * out_grid[1] * kernel**2 * 8)
        self.out_grid, self._outputs = out_grid, out_grid[0] * out_grid[1]
        self._kernel, self._stride, self._span = kernel, stride, -(-kernel // stride)
        rows, columns, down, across = np.indices((*out_grid, kernel, kernel)).reshape(4, -1)
        outputs = rows * out_grid[1] + columns
        rows, columns = rows * stride + down, columns * stride + across
        inside = (rows < grid[0]) & (columns < grid[1])
        targets = np.full((*grid, self._span, self._span), self._outputs)
        places = np.stack([rows, columns, down // stride, across // stride])
        targets[*places[:, inside]] = outputs[inside]
        phases = np.add.outer(np.arange(grid[0]) % stride * stride, np.arange(grid[1]) % stride)
        self.register_buffer("phases", torch.from_numpy(phases).flatten(), False)
        self.register_buffer("targets", torch.from_numpy(targets).flatten(0, 1), False)
        self.register_buffer("taps_used", torch.tensor(inside).view(-1, kernel**2).float(), False)

    def find(self, changed: Tensor) -> Found:
        """The sample and cell of each that is not zero, by phase, and each phase's count."""
        samples, cells = changed.nonzero().unbind(1)
        if self._stride == 1:
            return samples, cells, [len(cells)]
        phases = self.phases.take(cells)
        order = phases.short().argsort(stable=True)
        return samples.take(order), cells.take(order), phases.bincount(minlength=1).tolist()

    def forward(
        self, values: Tensor, found: Found, weight: Tensor, empty: Tensor, count: int
    ) -> Tensor:
        """With ReLU. `weight` is (inputs, taps, channels); `empty` is the sum for all zeros."""
        (samples, cells, counts), stride = found, self._stride
        weight = weight.unflatten(1, (self._kernel, self._kernel))
        places = self.targets.index_select(0, cells) + (self._outputs + 1) * samples[:, None, None]
        terms, outputs = [], []
        groups = zip(values.split(counts), places.split(counts), strict=True)
        for phase, (own, own_places) in enumerate(groups):
            taps = weight[:, phase // stride :: stride, phase % stride :: stride]
            terms.append((own @ taps.flatten(1)).view(-1, taps.shape[-1]))
            outputs.append(own_places[:, : taps.shape[1], : taps.shape[2]].flatten())
        return _ScatterSum.apply(torch.cat(terms), torch.cat(outputs), empty, count)[:, :-1]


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
        rows: Tensor | None,
        changed: Tensor,
        nearest: Tensor,
        backgrounds: Tensor,
        weight: Tensor,
        layers: list[nn.Conv2d],
    ) -> Tensor:
        """The feature maps after `depth` layers. `weight` takes the place of the first layer's.

        Each row of `packed` begins with its frames, and `backgrounds` are as `cut` gives them.
        With `rows`, the batch is those rows of `packed`.
        """
        side, span, scatter = self._side, self._span, self.scatter
        samples, cells, _ = found = scatter.find(changed)
        words = packed.view(_WORDS[side])
        firsts = (samples if rows is None else rows.take(samples)) * words.shape[1]
        firsts += self.first_words.take(cells)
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
        maps = scatter(x, found, taps, empty, len(changed))
        return maps.unflatten(1, scatter.out_grid).permute(0, 3, 1, 2)
