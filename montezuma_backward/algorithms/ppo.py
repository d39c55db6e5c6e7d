"""Proximal policy optimisation (Schulman and others, 2017), shared across ranks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from montezuma_backward.algorithms import losses
from montezuma_backward.algorithms.adam import FlatAdam
from montezuma_backward.algorithms.all_reduce import GradientAllReduce
from montezuma_backward.algorithms.auxiliary import AuxiliaryLoss, Minibatch
from montezuma_backward.algorithms.learner import Rollout
from montezuma_backward.algorithms.schedules import adapted_share, linear_schedule
from montezuma_backward.config import PPOConfig
from montezuma_backward.errors import UserError
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.heartbeat import HEARTBEAT
from montezuma_backward.runtime.mpi import World

_METRICS = ("grad_norm", "policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
_FIRST_RATE_SHARE = 0.05  # with `target_kl`: one large update would undo a cloned policy


def normalised(advantages: Tensor, world: World) -> Tensor:
    """To mean 0 and deviation 1 over all ranks together."""
    local = advantages.cpu().double()
    count, total, squares = world.sum(np.array([local.numel(), local.sum(), local.square().sum()]))
    mean = total / count
    return (advantages - mean) / (np.sqrt(max(squares / count - mean**2, 0)) + 1e-8)


def check_minibatches(config: PPOConfig, policy: Policy, envs: int) -> None:
    """They are made of whole environments for a policy with a memory, else of single steps."""
    most = envs if policy.recurrent else config.rollout_steps * envs
    if config.minibatches > most:
        raise UserError(
            f"ppo.minibatches={config.minibatches} is more than a rank's {envs} environments "
            f"can fill. Use {most} or fewer, or more environments."
        )


class PPO:
    """A `Learner`. Its metrics are means over all ranks, and over the minibatches not skipped."""

    def __init__(
        self,
        policy: Policy,
        config: PPOConfig,
        all_reduce: GradientAllReduce,
        generator: torch.Generator,
        auxiliary: Sequence[AuxiliaryLoss] = (),
    ) -> None:
        self._policy, self._config, self._generator = policy, config, generator
        self._all_reduce, self._auxiliary = all_reduce, auxiliary
        self._team, self._learners = all_reduce.team, all_reduce.learners
        self._trained = nn.ModuleList([policy, *auxiliary])
        self.optimizer = FlatAdam(self._trained, config)
        self._rate_share = _FIRST_RATE_SHARE if config.target_kl else 1.0

    def pretrain(self) -> None:
        self._trained.train()
        for loss in self._auxiliary if self._team.rank == 0 else ():
            for value in loss.pretraining_losses(self._policy, self._generator):
                self._gradient_step(value, self._config.learning_rate)
        self._share_weights()

    def update(self, rollout: Rollout, progress: float = 0.0) -> dict[str, float]:
        names = [*_METRICS, *(loss.metric for loss in self._auxiliary), "skipped_share"]
        rate = self._config.learning_rate * self._rate_share
        rate *= linear_schedule(self._config.final_learning_rate_share, progress)
        if self._team.size == 1:
            means = self._learn(rollout, rate, progress)
        else:
            shares, means = self._team.stack(rollout.to_bytes()), np.empty(len(names))
            if self._team.rank == 0:
                means[:] = self._learn(rollout.joined(shares), rate, progress)
            self._share_weights()
            self._team.broadcast(means)
        metrics = dict(zip(names, means.tolist(), strict=True))
        self._rate_share = adapted_share(
            self._rate_share, metrics["approx_kl"], self._config.target_kl
        )
        return metrics | {"learning_rate": rate}

    def _share_weights(self) -> None:
        """Give the team what its first rank has learned, and any running statistics too."""
        if self._team.size > 1:
            running = [b for b in self._trained.buffers() if b.is_floating_point() and b.dim() == 1]
            for values in (self.optimizer.weights, *running):
                self._team.broadcast(values.numpy())

    def _learn(self, rollout: Rollout, rate: float, progress: float) -> np.ndarray:
        config = self._config
        advantages = losses.generalized_advantages(
            rollout.rewards,
            rollout.values,
            rollout.next_values,
            rollout.terminated,
            rollout.truncated,
            config.discount,
            config.gae_lambda,
        )
        fields = [advantages + rollout.values, normalised(advantages, self._learners), *rollout]
        if not self._policy.recurrent:
            fields = [field.flatten(0, 1)[None] for field in fields]

        observations = fields[2]
        if not any(loss.reads_observations for loss in self._auxiliary):
            fields[2] = observations[:, :, :0]  # the policy reads them where they lie

        self._trained.train()
        metrics = []
        for _ in range(config.epochs):
            order = torch.randperm(fields[0].shape[1], generator=self._generator)
            for chosen in order.to(self._policy.device).tensor_split(config.minibatches):
                returns, advantages, *picked = (field.index_select(1, chosen) for field in fields)
                steps = Rollout(*picked)
                outputs = self._policy.unroll(observations, steps.hidden, steps.starts, chosen)
                loss, parts = self._loss(Minibatch(steps, outputs, returns, advantages), progress)
                metrics.append(torch.stack([self._gradient_step(loss, rate), *parts]).detach())

        self._policy.encoder.observe(rollout.observations.flatten(0, 1), self._learners.sum)
        rows = torch.stack(metrics).cpu().double().numpy()
        taken = np.isfinite(rows[:, 0])
        means = np.append(rows[taken].sum(0) / max(taken.sum(), 1), 1 - taken.mean())
        return self._learners.sum(means) / self._learners.size

    def _loss(self, batch: Minibatch, progress: float) -> tuple[Tensor, list[Tensor]]:
        """Also its metrics, in the order of their names."""
        config, (steps, outputs, returns, advantages) = self._config, batch
        log_probs, entropy = self._policy.distribution.evaluate(
            outputs.logits, steps.logit_scales, steps.actions
        )
        log_ratio = log_probs - steps.log_probs
        ratio = log_ratio.exp()
        policy_loss = losses.policy_loss(ratio, advantages, config.clip)
        value_loss = losses.value_loss(outputs.values, steps.values, returns, config.value_clip)
        entropy_weight = config.entropy_weight * linear_schedule(
            config.final_entropy_share, progress
        )
        loss = policy_loss + config.value_weight * value_loss - entropy_weight * entropy
        with torch.no_grad():
            approx_kl = (ratio - 1 - log_ratio).mean()
            clip_fraction = ((ratio - 1).abs() > config.clip).float().mean()
        parts = [policy_loss, value_loss, entropy, approx_kl, clip_fraction]
        for auxiliary in self._auxiliary:
            weight = auxiliary.weight(progress)
            value = (
                auxiliary(self._policy, batch, self._generator) if weight else loss.new_zeros(())
            )
            if not isinstance(value, Tensor) or value.dim():
                raise UserError(
                    f"{type(auxiliary).__name__} must return a scalar tensor, such as a mean."
                )
            loss = loss + weight * value
            parts.append(value)
        return loss, parts

    def _gradient_step(self, loss: Tensor, rate: float) -> Tensor:
        """Step down the ranks' mean gradient, unless it is not finite. Returns its norm."""
        gradient = self.optimizer.gradient.zero_()
        loss.backward()
        gradient[0] += 0 * loss.detach()  # so that all ranks learn of a loss that is not finite
        self._all_reduce.average(gradient)
        HEARTBEAT.beat()
        norm = gradient.norm()
        if norm.isfinite():
            if self._config.max_grad_norm is not None:
                gradient *= (self._config.max_grad_norm / (norm + 1e-6)).clamp(max=1)
            self.optimizer.step(rate)
        return norm

    def state_dict(self) -> dict[str, Any]:
        weights = [{k: v.cpu() for k, v in loss.state_dict().items()} for loss in self._auxiliary]
        return {
            "optimizer": self.optimizer.state_dict(),
            "auxiliary": [*filter(None, weights)],
            "rate_share": self._rate_share,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])
        if self._config.target_kl:
            self._rate_share = float(state.get("rate_share", 1))
        with_weights = [loss for loss in self._auxiliary if loss.state_dict()]
        for loss, weights in zip(with_weights, state["auxiliary"], strict=True):
            loss.load_state_dict(weights)
