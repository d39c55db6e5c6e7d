"""PPO's mathematics, as pure functions. Time is the first axis."""

import torch
from torch import Tensor


def generalized_advantages(
    reward_t: Tensor,
    value_t: Tensor,
    value_tp1: Tensor,
    terminated_t: Tensor,
    truncated_t: Tensor,
    discount: float,
    gae_lambda: float,
) -> Tensor:
    """A_t = delta_t + discount * lambda * A_{t+1}, cut where an episode ends.

    delta_t = r_t + discount * V_{t+1} - V_t. At a truncation V_{t+1} is the value of the episode's
    final observation; at a termination it is ignored.
    """
    advantage_t = reward_t + discount * value_tp1.masked_fill(terminated_t, 0) - value_t
    carry_t = discount * gae_lambda * ~(terminated_t | truncated_t)
    for t in reversed(range(len(advantage_t) - 1)):
        advantage_t[t] += carry_t[t] * advantage_t[t + 1]
    return advantage_t


def policy_loss(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-mean(min(ratio * A, clamp(ratio, 1 - clip, 1 + clip) * A))"""
    return -torch.min(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


def value_loss(value: Tensor, old_value: Tensor, target: Tensor, clip: float | None) -> Tensor:
    """mean(max((V - R)^2, (V_old + clamp(V - V_old, -clip, clip) - R)^2)) / 2"""
    error = (value - target).square()
    if clip is not None:
        clipped = old_value + (value - old_value).clamp(-clip, clip)
        error = torch.max(error, (clipped - target).square())
    return error.mean() / 2
