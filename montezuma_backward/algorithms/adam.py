"""Adam over one flat buffer."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector
from torch.optim.adam import adam

from montezuma_backward.config import PPOConfig


class FlatAdam:
    """Makes every parameter a view of one buffer, and every gradient a view of `gradient`, so
    that ranks exchange one message and a step is one fused call.

    Not `torch.optim.Adam`: that imports torch's compiler, which doubles a rank's start-up time.
    """

    def __init__(self, module: nn.Module, config: PPOConfig) -> None:
        parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._config = config
        self.weights = parameters_to_vector(parameters).detach()
        self.gradient = torch.zeros_like(self.weights)
        sizes = [parameter.numel() for parameter in parameters]
        parts = zip(parameters, self.weights.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, weights, gradient in parts:
            parameter.data = weights.view_as(parameter)
            parameter.grad = gradient.view_as(parameter)
        self._state = {
            "step": self.weights.new_zeros(()),
            "exp_avg": torch.zeros_like(self.weights),
            "exp_avg_sq": torch.zeros_like(self.weights),
        }

    def step(self, learning_rate: float) -> None:
        adam(
            [self.weights],
            [self.gradient],
            [self._state["exp_avg"]],
            [self._state["exp_avg_sq"]],
            [],
            [self._state["step"]],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self._config.l2,
            eps=self._config.adam_epsilon,
            maximize=False,
        )

    def state_dict(self) -> dict[str, Tensor]:
        return {name: tensor.cpu() for name, tensor in self._state.items()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(state[name])
