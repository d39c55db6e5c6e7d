import copy

import torch

from montezuma_backward.algorithms.adam import FlatAdam
from montezuma_backward.config import PPOConfig


def test_flat_adam_equals_torchs():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.Flatten(), torch.nn.Linear(12, 1))
    theirs = copy.deepcopy(ours)
    flat = FlatAdam(ours, PPOConfig(learning_rate=0.01, adam_epsilon=1e-3, l2=0.1))
    plain = torch.optim.Adam(theirs.parameters(), 0.01, eps=1e-3, weight_decay=0.1, foreach=False)
    for batch in torch.randn(20, 5, 2, 3, 3):
        flat.gradient.zero_()
        plain.zero_grad()
        for model in (ours, theirs):
            (model(batch) - 1).square().mean().backward()
        flat.step(0.01)
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
