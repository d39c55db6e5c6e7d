"""The interface of a loss that is added to the learner's own."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from montezuma_backward.algorithms.learner import Rollout
from montezuma_backward.config import TrainConfig
from montezuma_backward.models.policy import Outputs, Policy


class DemoSteps(NamedTuple):
    """The steps of one demo that are worth learning from."""

    observations: Callable[[np.ndarray], np.ndarray]  # at frames of the demo
    frames: np.ndarray
    actions: np.ndarray


class Minibatch(NamedTuple):
    """Tensors are (time, batch, ...). For a policy with no memory, time has length 1."""

    steps: Rollout
    outputs: Outputs  # of the present policy, with gradients
    returns: Tensor
    advantages: Tensor


class AuxiliaryLoss(nn.Module, ABC):
    """Its own parameters are trained with the policy's, kept alike on all ranks, and saved."""

    reads_observations = True  # of the minibatch; if no loss does, they are not copied into it

    def __init__(self, policy: Policy, demos: Sequence[DemoSteps], config: TrainConfig) -> None:
        super().__init__()
        self.demos, self.config = demos, config

    @abstractmethod
    def forward(self, policy: Policy, batch: Minibatch, generator: torch.Generator) -> Tensor:
        """The loss, as a scalar. Draw from `generator`, so that a seed repeats."""

    def weight(self, progress: float) -> float:
        """`progress` goes from 0 to 1 over the run's budget. At weight 0 the loss is skipped."""
        return 1.0

    def pretraining_losses(self, policy: Policy, generator: torch.Generator) -> Iterator[Tensor]:
        """Before any play, one gradient step is taken on each of these."""
        return iter(())

    @property
    def metric(self) -> str:
        """Its name in the metrics: `next_reward_loss` for the class `NextReward`."""
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(self).__name__).lower()
        return f"{words.removesuffix('_loss')}_loss"
