"""Play the policy in a vector env, one rollout at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from montezuma_backward.algorithms.learner import Rollout
from montezuma_backward.config import PPOConfig
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.envs.replay import Replay
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.heartbeat import HEARTBEAT


class Collected(NamedTuple):
    rollout: Rollout  # overwritten by the next `collect`
    records: list[EpisodeRecord]
    frames: int


class BurnIn:
    """The state that a policy's memory would have had on reaching a frame of a demo.

    It runs over the demo's cached observations, so no frame is emulated for it.
    """

    def __init__(self, policy: Policy, replays: Sequence[Replay], frames: int) -> None:
        self._policy, self._replays = policy, replays
        self._steps = frames // replays[0].frames_per_step
        # Both by demo and frame.
        self._encoded: dict[tuple[int, int], Tensor] = {}
        self._hidden: dict[tuple[int, int], Tensor] = {}

    def forget(self) -> None:
        """Call when the weights change."""
        self._encoded.clear()
        self._hidden.clear()

    @torch.no_grad()
    def hidden_at(self, demo: int, start_frame: int) -> Tensor:
        if (demo, start_frame) not in self._hidden:
            policy, replay = self._policy, self._replays[demo]
            step = replay.frames_per_step
            frames = range(max(start_frame - self._steps * step, 0), start_frame, step)
            if missing := [(demo, f) for f in frames if (demo, f) not in self._encoded]:
                encoded = policy.encode(policy.pack(replay.observations(np.array(missing)[:, 1])))
                self._encoded.update(zip(missing, encoded[:, None], strict=True))
            hidden = policy.initial_hidden(1)
            for frame in frames:
                _, hidden = policy.memory(self._encoded[demo, frame], hidden)
            self._hidden[demo, start_frame] = hidden[0]
        return self._hidden[demo, start_frame]


class Collector:
    def __init__(
        self,
        envs: VectorEnv,
        policy: Policy,
        burn_in: BurnIn,
        config: PPOConfig,
        generator: torch.Generator,
    ) -> None:
        self._envs, self._policy, self._burn_in = envs, policy, burn_in
        self._config, self._generator = config, generator
        self._hidden = policy.initial_hidden(envs.count)
        packed = policy.pack(envs.steps.observations)
        self._rollout = Rollout.empty(
            config.rollout_steps, packed, self._hidden, policy.distribution.action_shape
        )
        self._starts = np.ones(envs.count, bool)
        self._has_played = False

    @torch.no_grad()
    def collect(self) -> Collected:
        rollout, policy, steps = self._rollout, self._policy.eval(), self._envs.steps
        frames, shape = self._begin(), tuple(rollout.rewards.shape)
        noise = policy.distribution.noise(shape, self._generator)
        # Small arrays stay in NumPy until the end, where they cost a tenth as much per call.
        host = {name: np.empty(shape, np.float32) for name in ("logit_scales", "rewards")}
        host |= {name: np.empty(shape, bool) for name in ("starts", "terminated", "truncated")}
        host["actions"] = torch.empty_like(rollout.actions, device="cpu").numpy()
        records, all_logits, values, finals, final_hidden, dropped = [], [], [], [], [], []

        for t, noise_t in enumerate(noise):
            host["starts"][t], host["logit_scales"][t] = self._starts, steps.logit_scales
            self._burn_in_new_episodes()
            rollout.hidden[t], rollout.observations[t] = (
                self._hidden,
                policy.pack(steps.observations),
            )
            logits, value, self._hidden, _ = policy(rollout.observations[t], self._hidden)
            all_logits.append(logits)
            values.append(value)
            actions = policy.distribution.sample(logits.cpu().numpy(), steps.logit_scales, noise_t)

            records += self._envs.step(policy.distribution.playable(actions))
            host["actions"][t] = actions
            frames += int(steps.frames.sum())
            for name in ("rewards", "terminated", "truncated"):
                host[name][t] = getattr(steps, name)
            self._starts = steps.terminated | steps.truncated
            if rows := self._envs.dropped:
                dropped.append((t, rows))
                self._starts[rows] = True
            if steps.truncated.any():
                finals.append(steps.final_observations[steps.truncated])
                final_hidden.append(self._hidden[np.flatnonzero(steps.truncated).tolist()])
            HEARTBEAT.beat()

        for name, array in host.items():
            getattr(rollout, name).copy_(torch.from_numpy(array))
        played = torch.stack(all_logits), rollout.logit_scales, rollout.actions
        rollout.log_probs.copy_(policy.distribution.evaluate(*played)[0])
        torch.stack(values, out=rollout.values)
        self._fill_next_values(finals, final_hidden)
        for t, rows in dropped:
            # As an ending that pays just what was expected, the lost step has no advantage.
            rollout.terminated[t, rows], rollout.rewards[t, rows] = True, rollout.values[t, rows]
        return Collected(rollout, records, frames)

    def _begin(self) -> int:
        """Get ready to play with the present weights. Returns the frames that this emulated."""
        self._burn_in.forget()
        self._starts[self._envs.dropped] = True
        if self._has_played:
            self._refresh_hidden()
            return 0
        self._has_played = True
        seeds = torch.randint(2**62, (self._envs.count,), generator=self._generator)
        self._envs.reset(seeds.tolist())
        return int(self._envs.steps.frames.sum())

    def _burn_in_new_episodes(self) -> None:
        steps = self._envs.steps
        for row in np.flatnonzero(self._starts) if self._policy.recurrent else ():
            self._hidden[row] = self._burn_in.hidden_at(
                int(steps.demos[row]), int(steps.demo_frames[row])
            )

    def _fill_next_values(self, finals: list[np.ndarray], final_hidden: list[Tensor]) -> None:
        """Value the observations that no step acted on: the last, and those of truncations."""
        rollout, policy, count = self._rollout, self._policy, self._envs.count
        unplayed = policy.pack(np.concatenate([self._envs.steps.observations, *finals]))
        values = policy(unplayed, torch.cat([self._hidden, *final_hidden])).values
        torch.cat([rollout.values[1:], values[None, :count]], out=rollout.next_values)
        rollout.next_values[rollout.truncated] = values[count:]

    def _refresh_hidden(self) -> None:
        """The state in hand came from the old weights: run the last steps again with the new."""
        if self._policy.recurrent and self._config.refresh_steps:
            rollout, last = self._rollout, slice(-self._config.refresh_steps, None)
            steps = rollout.observations[last], rollout.hidden[last], rollout.starts[last]
            self._hidden = self._policy.unroll(*steps).hidden
