"""An encoder of your own.

python -m montezuma_backward.train policy.encoder=examples.encoder:NatureCNN
"""

from torch import Tensor, nn

from montezuma_backward import Encoder
from montezuma_backward.config import PolicyConfig


class NatureCNN(Encoder):
    """The convolutions of Mnih and others (2015), on a stack of grey frames."""

    def __init__(self, shape: tuple[int, ...], config: PolicyConfig) -> None:
        super().__init__(shape, config)
        self.layers = nn.Sequential(
            *(nn.Conv2d(shape[0], 32, 8, 4), nn.ReLU()),
            *(nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3, 1), nn.ReLU()),
            nn.Flatten(),
        )

    def forward(self, packed: Tensor) -> Tensor:
        return self.layers(packed / 255)
