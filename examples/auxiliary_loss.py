"""An auxiliary loss of your own.

python -m montezuma_backward.train auxiliary_losses=examples.auxiliary_loss:EndPrediction
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from montezuma_backward import AuxiliaryLoss
from montezuma_backward.algorithms.auxiliary import DemoSteps, Minibatch
from montezuma_backward.config import TrainConfig
from montezuma_backward.models.policy import Policy


class EndPrediction(AuxiliaryLoss):
    """Predict whether a step ends its episode. It is logged as `end_prediction_loss`."""

    def __init__(self, policy: Policy, demos: Sequence[DemoSteps], config: TrainConfig) -> None:
        super().__init__(policy, demos, config)
        self.head = nn.Linear(policy.feature_size, 1)

    def weight(self, progress: float) -> float:
        return 0.1

    def forward(self, policy: Policy, batch: Minibatch, generator: torch.Generator) -> Tensor:
        logits = self.head(batch.outputs.features).squeeze(-1)
        return nn.functional.binary_cross_entropy_with_logits(
            logits, batch.steps.terminated.float()
        )
