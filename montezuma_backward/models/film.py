"""FiLM (Perez and others, 2018) on a small area of the screen, such as the score."""

import numpy as np
import torch
from torch import Tensor, nn

_GAIN = 6


class AreaFiLM(nn.Module):
    """A demo may cross one room in different directions, with only a few digits to tell the
    visits apart. The area is read as the nearest of its commonest contents in the demo.
    """

    size = 64
    templates: Tensor

    def __init__(self, rows: slice, columns: slice, channels: int) -> None:
        super().__init__()
        self._area = np.s_[:, rows, columns, -1]
        pixels = (rows.stop - rows.start) * (columns.stop - columns.start)
        self.register_buffer("templates", torch.zeros(self.size, pixels))
        self.scales = nn.Parameter(torch.zeros(self.size, channels))

    def fit(self, images: Tensor) -> None:
        contents, counts = images[self._area].flatten(1).unique(dim=0, return_counts=True)
        order = counts.argsort(descending=True, stable=True)
        self.templates.copy_(contents[order[torch.arange(self.size).clamp(max=len(order) - 1)]])

    def forward(self, x: Tensor) -> Tensor:
        """The nearest template, one-hot."""
        with torch.autocast(x.device.type, enabled=False):
            nearest = torch.cdist(x[self._area].flatten(1).float(), self.templates, 1).argmin(1)
        return nn.functional.one_hot(nearest, self.size).float() * _GAIN

    def modulate(self, maps: Tensor, one_hot: Tensor) -> Tensor:
        """Scale each channel of the feature maps."""
        return maps * (1 + one_hot @ self.scales)[..., None, None].to(maps.dtype)
