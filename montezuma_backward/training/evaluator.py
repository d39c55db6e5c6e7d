"""Periodic evaluation: score the policy from the game's start while it trains."""

import math
from collections.abc import Callable, Generator
from statistics import fmean

import numpy as np
import torch

from montezuma_backward.config import MAX_EPISODE_FRAMES
from montezuma_backward.curriculum.evaluation_episode import SPARE_FRAMES
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.runtime.heartbeat import HEARTBEAT
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.build import Parts
from montezuma_backward.training.state import TrainingState

_GUESSED_MARGIN, _MEASURED_MARGIN = 4, 1.5  # how much longer than expected episodes may be
_LAST_RESERVE = 0.25  # of evaluation's share


class Evaluator:
    """Gives evaluations `evaluation.share` of the run's frames, and none beyond its budget."""

    def __init__(self, envs: VectorEnv, parts: Parts, world: World) -> None:
        self.envs, self._policy, self._config, self._world = envs, parts.policy, parts.config, world
        self._share, self._episodes = self._config.evaluation.share, envs.count * world.size
        self._budget = self._config.total_frames or math.inf
        # Until an agent has passed its demo, few episodes are longer than this.
        self._long_episode_frames = max(demo.frames for demo in parts.demos)
        self._spare_frames = self._long_episode_frames if self._config.env else SPARE_FRAMES
        self._long_episode_frames += self._spare_frames

    def _expected_frames(self, state: TrainingState) -> int:
        return (state.evaluation_episode_frames or self._spare_frames) * self._episodes

    def _allowance(self, state: TrainingState) -> float:
        """What is left of evaluation's share of the budget."""
        return self._share * self._budget - state.evaluation_frames

    def next_due_at(self, state: TrainingState) -> int:
        """Where one more evaluation would bring them all to their share."""
        frames = self._expected_frames(state)
        return max(int((state.evaluation_frames + frames) / self._share) - frames, 1)

    def is_due(self, state: TrainingState) -> bool:
        leaves_enough = self._allowance(state) >= 2 * self._expected_frames(state)  # for the last
        return leaves_enough and state.frames >= (state.evaluation_due_at or 0)

    def is_last_due(self, state: TrainingState, update_frames: int) -> bool:
        """Whether the rest of the budget is evaluation's, to the nearest update."""
        # An early agent that stalls may use up the allowance, and would then stay the best.
        allowance = max(self._allowance(state), _LAST_RESERVE * self._share * self._budget)
        return self._budget - state.frames < allowance + update_frames / 2

    def run(
        self, state: TrainingState, stopping: Callable[[], bool], last: bool
    ) -> list[EpisodeRecord]:
        """Whole episodes, on every rank. There are none if it is cut short.

        The `last` plays until the budget is spent. Any other plays `evaluation.episodes`, or
        fewer if they would take over half of the allowance.
        """
        random = np.random.default_rng([self._config.seed, state.updates, self._world.rank])
        until = self._budget if last else state.frames + max(self._allowance(state) / 2, 0)
        most = math.inf if last else self._episodes
        length = guess = max(self._long_episode_frames, state.evaluation_episode_frames)
        records: list[EpisodeRecord] = []
        while len(records) < most and state.frames < self._budget:
            fitting = (until - state.frames) / length
            if fitting < 1 and records and not last:
                break
            # A better agent plays longer, and a round that overruns the budget counts for nothing.
            # The first few episodes may be short by chance, so they do not lower the guess.
            left = (self._budget - state.frames) / max(length, guess)
            fitting = min(fitting, left / (_MEASURED_MARGIN if records else _GUESSED_MARGIN))
            if last and not (records or self._config.env):
                # Unscored, the final agent would lose to any earlier one. So these must surely end.
                fitting = min(fitting, (self._budget - state.frames) / MAX_EPISODE_FRAMES)
            count = int(max(min(fitting, most - len(records), self._episodes), 1))
            if (played := self._round(count, state, random, stopping)) is None:
                return []
            if played:
                records += played
                length = math.ceil(fmean(record.frames for record in records))
                state.evaluation_episode_frames = length
        state.evaluation_due_at = self.next_due_at(state)
        return records

    def _round(
        self,
        count: int,
        state: TrainingState,
        random: np.random.Generator,
        stopping: Callable[[], bool],
    ) -> list[EpisodeRecord] | None:
        """Play `count` episodes side by side. None after a stop.

        If the budget ends first, none counts: those that had ended would be the shortest.
        """
        world = self._world
        own, records = len(range(world.rank, count, world.size)), list[EpisodeRecord]()
        steps, playing = self._steps(own, random, records), count
        while playing and state.frames < self._budget:
            # Ranks share what is left by their episodes under way, and meet when it is used.
            limit, frames = (self._budget - state.frames) / playing, 0
            limit *= own - len(records)
            while len(records) < own and frames < limit and not stopping():
                frames += next(steps)
            sums = world.sum(np.array([frames, own - len(records), stopping()], np.int64))
            frames, playing, stopped = sums.tolist()
            state.frames += frames
            state.evaluation_frames += frames
            if stopped:
                return None
        return [] if playing else [record for each in world.gather(records) for record in each]

    @torch.no_grad()
    def _steps(
        self, count: int, random: np.random.Generator, records: list[EpisodeRecord]
    ) -> Generator[int, None, None]:
        """Yields the frames of each step, and adds each episode that ends to `records`."""
        envs, policy, scale = self.envs, self._policy.eval(), self._config.policy.eval_logit_scale
        envs.reset(random.integers(2**62, size=envs.count).tolist())
        playing, hidden = np.arange(count), policy.initial_hidden(count)
        while playing.size:
            logits, _, hidden, _ = policy(policy.pack(envs.steps.observations[playing]), hidden)
            noise = policy.distribution.noise(playing.shape, random)
            actions = policy.distribution.sample(logits.cpu().numpy(), scale, noise)
            records += envs.step(policy.distribution.playable(actions), playing)
            if envs.dropped:  # those episodes have begun again
                hidden[np.flatnonzero(np.isin(playing, envs.dropped)).tolist()] = 0
            HEARTBEAT.beat()
            yield int(envs.steps.frames[playing].sum())
            going_on = np.flatnonzero(~envs.steps.terminated[playing])
            playing, hidden = playing[going_on], hidden[going_on.tolist()]
