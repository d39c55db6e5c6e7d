"""Background subtraction, so that a network can look at what moves."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

MAX_BACKGROUNDS = 256
_GRID = 3  # every third row and column is enough to tell backgrounds apart
_ONE_HOT_GAIN = 3  # about the length of the features beside it
_NEW_SHARE = 0.04  # of pixels; sprites cover fewer


def cluster_medians(images: np.ndarray, count: int) -> np.ndarray:
    """The medians of `count` clusters, by farthest-point sampling: a rare room gets its own too."""
    flat = images.reshape(len(images), -1)
    sample = flat[:, ::_GRID].astype(np.float32)
    distances = [np.abs(sample - np.median(sample, axis=0)).mean(axis=1)]
    for _ in range(count - 1):
        furthest = np.min(distances, axis=0).argmax()
        distances.append(np.abs(sample - sample[furthest]).mean(axis=1))
    groups = np.argmin(distances, axis=0)
    members = (images[groups == group] for group in range(count))
    medians = [np.median(own if len(own) else images, axis=0) for own in members]
    return np.stack(medians).astype(np.uint8)


class Backgrounds(nn.Module):
    """Images are (height, width, channels), with the newest frame last."""

    images: Tensor

    def __init__(self, shape: tuple[int, ...], count: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(count, *shape, dtype=torch.uint8))
        self.refresh()

    @property
    def size(self) -> int:
        return len(self.images)

    def refresh(self) -> None:
        """Call when `images` have changed."""
        self.on_host = np.ascontiguousarray(self.images[..., -1].cpu().numpy())
        self._known = torch.from_numpy(self.on_host[:, ::_GRID, ::_GRID]).flatten(1).double()
        self._squares = self._known.square().sum(1)

    def nearest(self, newest: np.ndarray) -> np.ndarray:
        """For (image, height, width). In doubles it is exact, and so the same in any batch."""
        seen = torch.from_numpy(newest[:, ::_GRID, ::_GRID].astype(np.float64)).flatten(1)
        return torch.addmm(self._squares, seen, self._known.T, alpha=-2).argmin(1).numpy()

    def one_hot(self, nearest: Tensor) -> Tensor:
        return functional.one_hot(nearest, self.size) * _ONE_HOT_GAIN

    def extend(self, images: Tensor, limit: int) -> None:
        """Add backgrounds for the `images` that none fits. The known ones keep their numbers."""

        def fits(images: Tensor, background: Tensor) -> Tensor:
            return (images[..., -1] != background[..., -1]).flatten(1).float().mean(1) <= _NEW_SHARE

        for known in self.images:
            images = images[~fits(images, known)]
        while len(images) and self.size < limit:
            median = images[fits(images, images[0])].median(0).values
            # Every image ends with a fit, so that the same demo never adds a background again.
            new = median if fits(images[:1], median) else images[0]
            self.images, images = torch.cat([self.images, new[None]]), images[~fits(images, new)]
        self.refresh()
