"""The encoder for vectors: running normalisation and a dense layer, with a critic of its own."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from montezuma_backward.config import PolicyConfig
from montezuma_backward.envs.replay import Replay
from montezuma_backward.models.encoder import Encoder
from montezuma_backward.models.layers import check_size, orthogonal

_CLIP, _EPSILON = 5.0, 1e-8


class RunningNorm(nn.Module):
    """Subtracts each input's mean and divides by its deviation, over all that it has been shown.

    An input that has only been 0 or 1 is not divided: a rare flag would become huge.
    """

    sums: Tensor
    mean: Tensor
    gain: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        # For each input, the sums of 1, x, x^2 and |x (1 - x)|. Flat, as ranks share such buffers.
        self.register_buffer("sums", torch.zeros(4 * size, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("gain", torch.ones(size))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean).mul_(self.gain).clamp_(-_CLIP, _CLIP)

    def update(self, batch: Tensor, summed: Callable[[np.ndarray], np.ndarray]) -> None:
        x = batch.cpu().double()
        x = x[x.isfinite().all(1)]
        terms = (torch.ones_like(x), x, x.square(), (x * (1 - x)).abs())
        new = summed(torch.cat([term.sum(0) for term in terms]).numpy())
        self.sums += torch.from_numpy(new).to(self.sums.device)
        count, total, squares, fractions = self.sums.view(4, -1)
        mean = total / count.clamp(min=1)
        variance = (squares / count.clamp(min=1) - mean.square()).clamp(min=0)
        self.mean.copy_(mean)
        self.gain.copy_(torch.where(fractions > 0, (variance + _EPSILON).rsqrt(), 1))


class MLPEncoder(Encoder):
    """The critic shares no layer with the actor, so that its errors cannot undo a cloned policy."""

    def __init__(self, shape: tuple[int, ...], config: PolicyConfig) -> None:
        super().__init__(shape, config)
        size, units = int(np.prod(shape)), config.get(config.units_key)
        check_size(2 * size * units + units**2)
        self.norm = RunningNorm(size)
        self.layer = orthogonal(nn.Linear(size, units))
        if config.kind == "feedforward":  # a critic with no memory would know less than its actor
            self.critic = nn.Sequential(
                orthogonal(nn.Linear(size, units)),
                nn.ReLU(),
                orthogonal(nn.Linear(units, units)),
                nn.LayerNorm(units),
                nn.ReLU(),
            )

    def forward(self, packed: Tensor) -> Tensor:
        return self.layer(self.norm(packed)).relu()

    def critic_features(self, packed: Tensor, rows: Tensor | None = None) -> Tensor | None:
        if not hasattr(self, "critic"):
            return None
        return self.critic(self.norm(packed if rows is None else packed.index_select(0, rows)))

    def fit(self, replays: Sequence[Replay]) -> None:
        for replay in replays:
            seen = replay.observations(np.arange(replay.demo.frames + 1))
            self.norm.update(torch.from_numpy(seen), np.asarray)

    def observe(self, packed: Tensor, summed: Callable[[np.ndarray], np.ndarray]) -> None:
        self.norm.update(packed, summed)
