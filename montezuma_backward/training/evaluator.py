"""Periodic evaluation: score the policy from the game's start while it trains."""

from collections.abc import Callable

import numpy as np
import torch

from montezuma_backward.config import TrainConfig
from montezuma_backward.curriculum.evaluation_episode import SPARE_FRAMES
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.heartbeat import HEARTBEAT
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.state import TrainingState


class Evaluator:
    """Spaces its evaluations so that they take `evaluation.share` of the run's frames."""

    def __init__(self, envs: VectorEnv, policy: Policy, config: TrainConfig, world: World) -> None:
        self.envs, self._policy, self._config, self._world = envs, policy, config, world
        self.first_due_at = self._pause(SPARE_FRAMES * envs.count * world.size)

    def _pause(self, evaluated_frames: int) -> int:
        return max(int(evaluated_frames / self._config.evaluation.share) - evaluated_frames, 1)

    def run(self, state: TrainingState, stopping: Callable[[], bool]) -> list[float] | None:
        """The scores of one episode in each environment of every rank; None if cut short."""
        played = self._world.gather(self._play(state.updates, stopping))
        records = [record for own in played for record in own]
        if len(records) < self.envs.count * self._world.size:
            return None
        frames = sum(record.frames for record in records)
        state.frames += frames
        state.evaluation_due_at = state.frames + self._pause(frames)
        return [record.score for record in records]

    @torch.no_grad()
    def _play(self, update: int, stopping: Callable[[], bool]) -> list[EpisodeRecord]:
        envs, policy, scale = self.envs, self._policy.eval(), self._config.policy.eval_logit_scale
        random = np.random.default_rng([self._config.seed, update, self._world.rank])
        envs.reset(random.integers(2**62, size=envs.count).tolist())
        playing, hidden, records = np.arange(envs.count), policy.initial_hidden(envs.count), []
        while playing.size and not stopping():
            logits, _, hidden, _ = policy(policy.pack(envs.steps.observations[playing]), hidden)
            noise = policy.distribution.noise(playing.shape, random)
            actions = np.full(envs.count, -1)
            actions[playing] = policy.distribution.sample(logits.cpu().numpy(), scale, noise)
            records += envs.step(actions)
            if envs.dropped:  # those episodes have begun again
                hidden[np.flatnonzero(np.isin(playing, envs.dropped)).tolist()] = 0
            HEARTBEAT.beat()
            going_on = np.flatnonzero(~envs.steps.terminated[playing])
            playing, hidden = playing[going_on], hidden[going_on.tolist()]
        return records
