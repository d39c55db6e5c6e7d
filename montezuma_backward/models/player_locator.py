"""A small detector of the player, for the egocentric crop."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_CELL = 4
_KERNEL, _PADDING, _CHANNELS = (12, 8), (4, 2), 16
_FIT_BATCHES, _FIT_IMAGES, _LEARNING_RATE = 800, 16, 0.06
_SPREAD = 1.5  # pixels by which a label may be off
_DISTRACTORS, _DISTRACTOR_SIDES, _DISTRACTOR_TRIES = 6, (2, 11), 4000
_CLEARANCE = 14  # pixels from the player to a distractor's corner


class Distractors:
    """Scraps of the backgrounds, to paste into images as a data augmentation.

    A demo seldom shows a lost life or another score, which a detector could take for the player.
    """

    def __init__(self, backgrounds: np.ndarray, random: np.random.Generator) -> None:
        self._random, self._scraps = random, list[np.ndarray]()
        for _ in range(_DISTRACTOR_TRIES):
            height, width = random.integers(*_DISTRACTOR_SIDES, 2)
            number, top, left = random.integers(backgrounds.shape)
            scrap = backgrounds[number, top : top + height, left : left + width]
            if (scrap := scrap - np.float32(np.median(scrap))).any():
                self._scraps += [scrap, -scrap]  # as it appears, and as it vanishes

    def paste(self, image: np.ndarray, player: np.ndarray) -> None:
        if not self._scraps:
            return
        drawn = self._random.integers([len(self._scraps), *image.shape], size=(_DISTRACTORS, 3))
        for number, top, left in drawn[abs(drawn[:, 1:] - player).max(1) > _CLEARANCE].tolist():
            scrap = self._scraps[number]
            area = image[top : top + scrap.shape[0], left : left + scrap.shape[1]]
            area += scrap[: area.shape[0], : area.shape[1]]


def _space_to_depth(images: Tensor) -> Tensor:
    """Padded, with the pixels of each cell as its channels."""
    (top, left), (height, width) = _PADDING, images.shape[1:]
    x = functional.pad(images, (left, left - width % _CELL, top, top - height % _CELL))
    return x.unfold(1, _CELL, _CELL).unfold(2, _CELL, _CELL).flatten(3).permute(0, 3, 1, 2)


class PlayerLocator(nn.Module):
    """Each cell of a grid gives a logit for holding the player, and an offset.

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
        # A strided convolution of one channel takes up to twice as long as this space-to-depth.
        filters = functional.pixel_unshuffle(self.filters / 64, _CELL)
        x = functional.conv2d(_space_to_depth(images), filters, self.bias).relu_()
        return x.flatten(2).mT @ self.head, x.shape[-1]

    @staticmethod
    def _positions(cells: Tensor, offsets: Tensor, columns: int) -> Tensor:
        return (torch.stack([cells // columns, cells % columns], -1) + 0.5) * _CELL + offsets

    def forward(self, images: Tensor) -> Tensor:
        """[row, column] for each image, given without its background."""
        cells, columns = self._cells(images)
        best = cells[..., 0].argmax(1)
        return self._positions(best, cells[torch.arange(len(best)), best, 1:], columns)

    def fit(self, images: Tensor, positions: Tensor, backgrounds: np.ndarray) -> None:
        """Maximise the likelihood of `positions` under the mixture of the cells, by RMSProp."""
        weights = [buffer.requires_grad_() for buffer in self.buffers()]
        squares = [torch.zeros_like(weight) for weight in weights]
        distractors = Distractors(backgrounds, np.random.default_rng(int(torch.randint(2**31, ()))))
        for batch in range(_FIT_BATCHES):
            chosen = torch.randint(len(images), (_FIT_IMAGES,))
            shown = images[chosen]
            for image, player in zip(shown.numpy(), positions[chosen].numpy(), strict=True):
                distractors.paste(image, player)
            shift = torch.randint(-2, 2, (2,))  # the demo need not show every position in a cell
            cells, columns = self._cells(shown.roll(shift.tolist(), (1, 2)))
            guesses = self._positions(torch.arange(cells.shape[1]), cells[..., 1:], columns)
            errors = (guesses - (positions[chosen] + shift)[:, None]).abs().sum(-1)
            loss = -(cells[..., 0].log_softmax(1) - errors / _SPREAD).logsumexp(1).mean()
            rate = _LEARNING_RATE * (1 - batch / _FIT_BATCHES)
            with torch.no_grad():
                for weight, square, gradient in zip(
                    weights, squares, torch.autograd.grad(loss, weights), strict=True
                ):
                    square.lerp_(gradient.square(), max(0.02, 1 / (batch + 1)))
                    weight -= rate * gradient / (square.sqrt() + 1e-8)
        for weight in weights:
            weight.requires_grad_(False)
