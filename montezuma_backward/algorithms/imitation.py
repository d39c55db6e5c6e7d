"""Behaviour cloning on the demos' actions, as an auxiliary loss."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from montezuma_backward.algorithms.auxiliary import AuxiliaryLoss, Minibatch
from montezuma_backward.algorithms.schedules import linear_schedule
from montezuma_backward.models.policy import Policy

_SEQUENCE_STEPS = 16
_BATCH_DEMOS = 8


class Imitation(AuxiliaryLoss):
    """A policy with a memory learns from sequences of steps, each begun with that empty."""

    reads_observations = False

    def weight(self, progress: float) -> float:
        config = self.config.imitation
        return config.weight * linear_schedule(config.final_share, progress)

    def pretraining_losses(self, policy: Policy, generator: torch.Generator) -> Iterator[Tensor]:
        return (self._loss(policy, generator) for _ in range(self.config.imitation.first_batches))

    def forward(self, policy: Policy, batch: Minibatch, generator: torch.Generator) -> Tensor:
        return self._loss(policy, generator)

    def _loss(self, policy: Policy, generator: torch.Generator) -> Tensor:
        """On a batch to which each demo, or each of a few, gives an equal part."""
        config, length = self.config.imitation, _SEQUENCE_STEPS if policy.recurrent else 1
        demos = self.demos
        if len(demos) > _BATCH_DEMOS:
            order = torch.randperm(len(demos), generator=generator).tolist()
            demos = [demos[number] for number in order[:_BATCH_DEMOS]]
        sequences = -(-config.batch_steps // (length * len(demos)))
        observations, actions = [], []
        for demo in demos:
            count = len(demo.frames)
            firsts = torch.randint(max(count - length + 1, 1), (sequences,), generator=generator)
            chosen = np.add.outer(np.arange(length), firsts.numpy()).clip(max=count - 1)
            packed = policy.pack(demo.observations(demo.frames[chosen.ravel()]))
            observations.append(packed.unflatten(0, chosen.shape))
            actions.append(torch.from_numpy(demo.actions[chosen]))
        labels = torch.cat(actions, 1).to(policy.device)
        hidden = policy.initial_hidden(*labels.shape[:2])
        starts = labels.new_zeros(labels.shape[:2], dtype=torch.bool)
        logits = policy.unroll(torch.cat(observations, 1), hidden, starts).logits
        return policy.distribution.cloning_loss(logits, labels, config.smoothing)
