"""A memory of your own.

python -m montezuma_backward.train policy.kind=examples.memory:LSTM
"""

import torch
from torch import Tensor, nn

from montezuma_backward import Memory


class LSTM(Memory):
    def __init__(self, units: int) -> None:
        super().__init__(units)
        self.cell = nn.LSTMCell(units, units)
        self.state_size = 2 * units  # the hidden and the cell state, side by side

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = self.cell(features, tuple(state.chunk(2, -1)))
        return features + hidden, torch.cat([hidden, cell], -1)
