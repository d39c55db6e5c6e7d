"""How the outputs of a policy's head become actions."""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

_FIRST_DEVIATION = 0.6
_LEAST_SPREAD = 0.1  # of the range, for an action that the demos hardly vary
_UNBOUNDED = 1e30  # a checkpoint holds no infinity


class Distribution(Protocol):
    """`logits` are its parameters, on the last axis. A larger `scale` makes it sharper."""

    size: int  # of the head
    action_shape: tuple[int, ...]  # empty for discrete actions

    def fit(self, actions: np.ndarray) -> None:
        """Look at the demos' actions before a new run."""

    def completed(self, outputs: Tensor) -> Tensor:
        """The logits: the head's outputs, and any parameters of its own."""

    def playable(self, actions: np.ndarray) -> np.ndarray:
        """Samples, as the environment takes them."""

    def uniform(self, random: np.random.Generator) -> np.ndarray:
        """A playable action, with no regard to the policy."""

    def noise(
        self, shape: tuple[int, ...], random: np.random.Generator | torch.Generator
    ) -> np.ndarray:
        """The randomness for a batch of that shape."""

    def sample(
        self, logits: np.ndarray, scale: np.ndarray | float, noise: np.ndarray
    ) -> np.ndarray:
        """An action for each row. Zero noise gives the likeliest."""

    def margin(self, logits: np.ndarray, scale: float, noise: np.ndarray) -> np.ndarray:
        """For each row, how far a scaled logit would have to move to change the sample."""

    def evaluate(self, logits: Tensor, scale: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each action, and the mean entropy."""

    def cloning_loss(self, logits: Tensor, actions: Tensor, smoothing: float) -> Tensor:
        """The mean loss of behaviour cloning."""


class Categorical:
    """Samples by the Gumbel-max trick: the largest of the logits plus Gumbel noise."""

    action_shape: tuple[int, ...] = ()

    def __init__(self, action_count: int) -> None:
        self.size = action_count

    def noise(
        self, shape: tuple[int, ...], random: np.random.Generator | torch.Generator
    ) -> np.ndarray:
        if isinstance(random, np.random.Generator):
            return random.gumbel(size=(*shape, self.size))
        return -torch.empty(*shape, self.size).exponential_(generator=random).log().numpy()

    def sample(
        self, logits: np.ndarray, scale: np.ndarray | float, noise: np.ndarray
    ) -> np.ndarray:
        return (logits * np.asarray(scale, np.float32)[..., None] + noise).argmax(-1)

    def margin(self, logits: np.ndarray, scale: float, noise: np.ndarray) -> np.ndarray:
        best_two = np.sort(logits * scale + noise)[..., -2:]
        return best_two[..., -1] - best_two[..., 0]

    def evaluate(self, logits: Tensor, scale: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        log_probs = (logits * scale[..., None]).log_softmax(-1)
        chosen = log_probs.gather(-1, actions[..., None]).squeeze(-1)
        return chosen, -(log_probs.exp() * log_probs).sum(-1).mean()

    def cloning_loss(self, logits: Tensor, actions: Tensor, smoothing: float) -> Tensor:
        return functional.cross_entropy(
            logits.flatten(0, -2), actions.flatten(), label_smoothing=smoothing
        )

    def playable(self, actions: np.ndarray) -> np.ndarray:
        return actions

    def uniform(self, random: np.random.Generator) -> np.ndarray:
        return np.array(random.integers(self.size))

    def completed(self, outputs: Tensor) -> Tensor:
        return outputs

    def fit(self, actions: np.ndarray) -> None:
        pass


class Gaussian(nn.Module):
    """Independent normal actions, whose learned deviations are the same in every state.

    Samples are in standard units of the demos' actions, so a joint that they move little is
    explored little. The logits are the means and then the log deviations, which `scale` divides.
    """

    bounds: Tensor
    units: Tensor

    def __init__(self, bounds: np.ndarray) -> None:
        """`bounds` is [low, high]."""
        super().__init__()
        self.size = bounds.shape[1]
        self.action_shape: tuple[int, ...] = (self.size,)
        self.log_std = nn.Parameter(torch.full((self.size,), math.log(_FIRST_DEVIATION)))
        rounded = bounds.clip(-_UNBOUNDED, _UNBOUNDED).astype(np.float32)
        outside = np.stack([rounded[0] < bounds[0], rounded[1] > bounds[1]])
        inside = np.where(outside, np.nextafter(rounded, rounded[::-1]), rounded)
        self.register_buffer("bounds", torch.tensor(inside))
        self.register_buffer("units", torch.tensor([[0.0], [1.0]]).repeat(1, self.size))

    def fit(self, actions: np.ndarray) -> None:
        low, high = self.bounds.numpy()
        actions, span = actions.clip(low, high), np.where(high - low < _UNBOUNDED, high - low, 2)
        spread = np.maximum(actions.std(0), _LEAST_SPREAD * np.where(span, span, 1))
        self.units.copy_(torch.tensor(np.stack([actions.mean(0), spread])))

    def completed(self, outputs: Tensor) -> Tensor:
        return torch.cat([outputs, self.log_std.expand_as(outputs)], -1)

    def noise(
        self, shape: tuple[int, ...], random: np.random.Generator | torch.Generator
    ) -> np.ndarray:
        if isinstance(random, np.random.Generator):
            return random.standard_normal((*shape, self.size))
        return torch.randn(*shape, self.size, generator=random).numpy()

    def sample(
        self, logits: np.ndarray, scale: np.ndarray | float, noise: np.ndarray
    ) -> np.ndarray:
        mean, log_std = logits[..., : self.size], logits[..., self.size :]
        return mean + noise * np.exp(log_std) / np.asarray(scale, np.float32)[..., None]

    def playable(self, actions: np.ndarray) -> np.ndarray:
        centre, spread = self.units.cpu().numpy()
        return (centre + spread * actions).astype(np.float32).clip(*self.bounds.cpu().numpy())

    def uniform(self, random: np.random.Generator) -> np.ndarray:
        low, high = self.bounds.numpy()
        unbounded = self.playable(random.standard_normal(self.action_shape))
        return np.where(high - low < _UNBOUNDED, np.float32(random.uniform(low, high)), unbounded)

    def margin(self, logits: np.ndarray, scale: float, noise: np.ndarray) -> np.ndarray:
        return np.zeros(logits.shape[:-1])

    def evaluate(self, logits: Tensor, scale: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy is a mean over the action's numbers, so that one weight suits any count."""
        mean, log_std = logits.chunk(2, -1)
        normal = Normal(mean, log_std.exp() / scale[..., None], validate_args=False)
        return normal.log_prob(actions).sum(-1), normal.entropy().mean()

    def cloning_loss(self, logits: Tensor, actions: Tensor, smoothing: float) -> Tensor:
        """The squared error of the means. Cloning a deviation would end exploration."""
        wanted = (actions.float().clamp(*self.bounds) - self.units[0]) / self.units[1]
        return functional.mse_loss(logits[..., : self.size], wanted)
