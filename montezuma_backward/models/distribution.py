"""How the outputs of a policy's head become actions."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


class Distribution(Protocol):
    """`logits` are the head's outputs, on the last axis. A larger `scale` makes it sharper."""

    size: int  # of the head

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
