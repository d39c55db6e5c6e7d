import math

import pytest
import torch

from montezuma_backward.algorithms import losses
from montezuma_backward.models.distribution import Categorical


def advantages(terminated, truncated):
    """With discount 0.5 the deltas are 1 + 2 - 2, 0 + 3 - 4 and 2 + 4 - 6, if nothing ends."""
    reward, value, next_value = torch.tensor([[1.0, 0, 2], [2, 4, 6], [4, 6, 8]])
    ends = torch.tensor([terminated, truncated], dtype=torch.bool)
    next_value[1] = 10 if truncated[1] else 6
    return losses.generalized_advantages(reward, value, next_value, *ends, 0.5, 0.8).tolist()


def test_advantages_carry_back_by_discount_times_lambda():
    assert advantages([0, 0, 0], [0, 0, 0]) == pytest.approx([1 + 0.4 * -1, -1, 0])


def test_termination_does_not_bootstrap():
    assert advantages([0, 1, 1], [0, 0, 0]) == pytest.approx([1 + 0.4 * -4, -4, -4])


def test_truncation_bootstraps_but_carries_nothing_from_the_next_episode():
    assert advantages([0, 0, 1], [0, 1, 0]) == pytest.approx([1 + 0.4 * 1, 1, -4])


def test_the_policy_loss_clips_only_changes_that_pay():
    ratio = torch.tensor([1.5, 0.5, 1.5, 0.5], requires_grad=True)
    loss = losses.policy_loss(ratio, torch.tensor([2.0, 2, -1, -1]), clip=0.1)
    assert loss.item() == pytest.approx(-(2.2 + 1.0 - 1.5 - 0.9) / 4)
    loss.backward()
    assert ratio.grad.tolist() == [0, -0.5, 0.25, 0]


@pytest.mark.parametrize(("clip", "expected"), [(None, (1 + 9) / 4), (0.5, (2.25 + 9) / 4)])
def test_the_value_loss_takes_the_worse_of_clipped_and_plain(clip, expected):
    value, old_value, target = torch.tensor([[1.0, 3], [0, 0], [2, 0]])
    assert losses.value_loss(value, old_value, target, clip).item() == pytest.approx(expected)


def test_log_probabilities_and_entropy_are_those_of_the_scaled_logits():
    log_probs = torch.tensor([[0.5, 0.25, 0.25], [1 / 3, 1 / 3, 1 / 3]]).log()
    expected = (1.5 * math.log(2) + math.log(3)) / 2
    chosen, entropy = Categorical(3).evaluate(
        2 * log_probs, torch.tensor([0.5, 9]), torch.tensor([0, 2])
    )
    assert chosen.exp().tolist() == pytest.approx([0.5, 1 / 3])
    assert entropy.item() == pytest.approx(expected)
