"""The interface of the part of a policy that carries state from step to step."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from montezuma_backward.models.layers import check_size


class Memory(nn.Module, ABC):
    """Reads `units` features a step. Its state is one vector, which is zero at the game's start."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.state_size = self.output_size = units

    @abstractmethod
    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """One step of a batch: what the policy's heads read, and the next state."""

    def unroll(self, features: Tensor, states: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """As `forward`, over (time, batch). `states[t]` is read at t = 0 and where `starts[t]`."""
        outputs, state = [], states[0]
        for features_t, states_t, starts_t in zip(features, states, starts, strict=True):
            output, state = self(features_t, torch.where(starts_t[:, None], states_t, state))
            outputs.append(output)
        return torch.stack(outputs), state


class NoMemory(Memory):
    def __init__(self, units: int) -> None:
        super().__init__(units)
        self.state_size = 0

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return features, state

    def unroll(self, features: Tensor, states: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        return features, states[-1]


class GRUMemory(Memory):
    """As in the paper, the heads read the GRU's output joined to its input."""

    def __init__(self, units: int) -> None:
        super().__init__(units)
        check_size(6 * units**2)
        self.cell = nn.GRUCell(units, units)
        self.output_size = 2 * units

    def forward(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.cell(features, state)
        return torch.cat([state, features], -1), state
