"""How the outputs of a policy's head become actions."""

import math
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional

_FIRST_DEVIATION = 0.4
_UNBOUNDED = 1e30  # a checkpoint holds no infinity


class Distribution(Protocol):
    """`logits` are its parameters, on the last axis. A larger `scale` makes it sharper."""

    size: int  # of the head
    action_shape: tuple[int, ...]  # empty for discrete actions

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


class Gaussian(nn.Module):
    """Independent normal actions, whose learned deviations are the same in every state.

    Samples are in units of half the action range, about its centre. Its logits are the means and
    then the log deviations, and a `scale` divides the deviations.
    """

    bounds: Tensor

    def __init__(self, bounds: np.ndarray) -> None:
        """`bounds` is [low, high]. An action with an infinite one is not rescaled."""
        super().__init__()
        self.size = bounds.shape[1]
        self.action_shape = (self.size,)
        self.log_std = nn.Parameter(torch.full((self.size,), math.log(_FIRST_DEVIATION)))
        self._low, self._high = low, high = bounds.clip(-_UNBOUNDED, _UNBOUNDED).astype(np.float32)
        self.register_buffer("bounds", torch.tensor(np.stack([low, high])))
        bounded = (low > -_UNBOUNDED) & (high < _UNBOUNDED) & (low < high)
        self._centre = np.where(bounded, (low + high) / 2, 0)
        self._half = np.where(bounded, (high - low) / 2, 1)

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
        return (self._centre + self._half * actions).astype(np.float32).clip(self._low, self._high)

    def uniform(self, random: np.random.Generator) -> np.ndarray:
        return self.playable(random.uniform(-1, 1, self.size))

    def margin(self, logits: np.ndarray, scale: float, noise: np.ndarray) -> np.ndarray:
        return np.zeros(logits.shape[:-1])

    def evaluate(self, logits: Tensor, scale: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy is a mean over the action's numbers, so that one weight suits any count."""
        mean, log_std = logits.chunk(2, -1)
        normal = Normal(mean, log_std.exp() / scale[..., None], validate_args=False)
        return normal.log_prob(actions).sum(-1), normal.entropy().mean()

    def cloning_loss(self, logits: Tensor, actions: Tensor, smoothing: float) -> Tensor:
        """The squared error of the means. Cloning a deviation would end exploration."""
        wanted = (actions.cpu().numpy().clip(self._low, self._high) - self._centre) / self._half
        return functional.mse_loss(logits[..., : self.size], torch.from_numpy(wanted).to(logits))
