"""Play the policy in a vector env, one rollout at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from montezuma_backward.config import PPOConfig
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.episodes import EpisodeRecord
from montezuma_backward.ppo.networks import Policy
from montezuma_backward.ppo.rollout import Rollout
from montezuma_backward.training.warmup import Warmup


class Collected(NamedTuple):
    rollout: Rollout  # overwritten by the next `collect`
    records: list[EpisodeRecord]
    frames: int


class Collector:
    def __init__(
        self,
        envs: VectorEnv,
        policy: Policy,
        warmup: Warmup,
        config: PPOConfig,
        generator: torch.Generator,
    ) -> None:
        self._envs, self._policy, self._warmup = envs, policy, warmup
        self._config, self._generator = config, generator
        pixel_type = torch.from_numpy(envs.steps.observations).dtype
        self._rollout = Rollout.empty(config.rollout_steps, envs.count, policy, pixel_type)
        self._hidden = torch.zeros_like(self._rollout.hidden[0])
        self._starts = np.ones(envs.count, bool)
        self._has_played = False

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self._policy.device)

    @torch.no_grad()
    def collect(self) -> Collected:
        rollout, policy, steps = self._rollout, self._policy, self._envs.steps
        records, frames = [], 0
        self._warmup.forget()
        if self._has_played:
            self._refresh_hidden()
        else:
            seeds = torch.randint(2**62, (self._envs.count,), generator=self._generator)
            self._envs.reset(seeds.tolist())
            frames += int(steps.frames.sum())
            self._has_played = True

        for t in range(self._config.rollout_steps):
            actions = self._act(t)
            records += self._envs.step(actions)
            frames += int(steps.frames.sum())
            rollout.rewards[t] = self._on_device(steps.rewards)
            rollout.terminated[t] = self._on_device(steps.terminated)
            rollout.truncated[t] = self._on_device(steps.truncated)
            self._starts = steps.terminated | steps.truncated
            if steps.truncated.any():
                cut, final = rollout.truncated[t], steps.final_observations[steps.truncated]
                rollout.next_values[t, cut] = policy(policy.pack(final), self._hidden[cut])[1]

        last_values = policy(policy.pack(steps.observations), self._hidden)[1]
        following = torch.cat([rollout.values[1:], last_values[None]])
        rollout.next_values.copy_(torch.where(rollout.truncated, rollout.next_values, following))
        return Collected(rollout, records, frames)

    def _act(self, t: int) -> np.ndarray:
        rollout, policy, steps = self._rollout, self._policy, self._envs.steps
        if policy.gru:
            for row in np.flatnonzero(self._starts):
                self._hidden[row] = self._warmup.hidden_at(int(steps.demo_frames[row]))
            rollout.hidden[t] = self._hidden
            rollout.starts[t] = self._on_device(self._starts)
        rollout.observations[t] = policy.pack(steps.observations)
        rollout.logit_scales[t] = self._on_device(steps.logit_scales)
        logits, rollout.values[t], self._hidden = policy(rollout.observations[t], self._hidden)
        log_probs = (logits * rollout.logit_scales[t, :, None]).log_softmax(-1).cpu()
        actions = torch.multinomial(log_probs.exp(), 1, generator=self._generator)
        rollout.actions[t] = actions[:, 0]
        rollout.log_probs[t] = log_probs.gather(1, actions)[:, 0]
        return actions[:, 0].numpy()

    def _refresh_hidden(self) -> None:
        """The state in hand came from the old weights: run the last steps again with the new."""
        if self._policy.gru and self._config.refresh_steps:
            rollout, last = self._rollout, slice(-self._config.refresh_steps, None)
            _, _, self._hidden = self._policy.unroll(
                rollout.observations[last], rollout.hidden[last], rollout.starts[last]
            )
