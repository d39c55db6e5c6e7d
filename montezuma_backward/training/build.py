"""From a config to the parts of a run. All bad input is refused here, before any worker starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
import numpy as np
import torch

from montezuma_backward.algorithms.auxiliary import AuxiliaryLoss, DemoSteps
from montezuma_backward.algorithms.imitation import Imitation
from montezuma_backward.algorithms.ppo import check_minibatches
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig, components
from montezuma_backward.curriculum.episode_rule import EpisodeRule
from montezuma_backward.curriculum.evaluation_episode import EvaluationEpisode, UnseenEpisode
from montezuma_backward.curriculum.factory import EnvFactory, fitted_discount, scaled_to_demos
from montezuma_backward.curriculum.manager import ResetManager
from montezuma_backward.curriculum.pace_rule import Pace, PaceRule
from montezuma_backward.curriculum.replay_reset import DemoSource
from montezuma_backward.curriculum.route import BURST_STEPS, Route
from montezuma_backward.curriculum.route_rule import RouteRule
from montezuma_backward.curriculum.start_rule import StartRule
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.envs.replay import Replay
from montezuma_backward.envs.simulator import Env, Simulator
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Logger
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.hardware import choose_device
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.demos import summary


@dataclass(frozen=True)
class Parts:
    config: TrainConfig
    simulator: Simulator
    replays: Sequence[Replay]
    make_env: EnvFactory
    manager: ResetManager
    policy: Policy
    auxiliary_losses: Sequence[AuxiliaryLoss]
    loggers: Sequence[type[Logger]]
    goal: Goal | None

    @property
    def has_final_goal(self) -> bool:
        """Whether agents are judged by their success on unseen starts, and not by their score."""
        return bool(self.config.curriculum.forward and self.goal and self.goal.is_final)

    @property
    def demos(self) -> list[Demo]:
        return [replay.demo for replay in self.replays]

    def start_envs(self, world: World, videos: Path) -> VectorEnv:
        make_env, every = self.make_env, self.config.video_every
        factories: list[Callable[[], Env]] = [make_env] * self.config.vector.envs_on_each(
            world.size
        )
        if every and world.rank == 0:
            from montezuma_backward.envs.video import EpisodeVideo  # loads FFmpeg

            factories[0] = lambda: EpisodeVideo(make_env(), videos, every=every)
        return self._vector_env(factories, world)

    def start_evaluation_envs(self, world: World) -> VectorEnv:
        count = -(-self.config.evaluation.episodes // world.size)
        make_env: Callable[[], Env] = partial(EvaluationEpisode, self.simulator, self.replays)
        if self.goal and self.config.curriculum.forward:
            longest = max(demo.frames for demo in self.demos)
            make_env = partial(UnseenEpisode, self.simulator, self.goal, longest)
        return self._vector_env([make_env] * count, world)

    def _vector_env(self, factories: Sequence[Callable[[], Env]], world: World) -> VectorEnv:
        workers = self.config.vector.workers
        return VectorEnv(
            factories, world.cores - 1 if workers is None else workers, self.config.health
        )


def build(
    config: TrainConfig, demos: Sequence[Demo], resumed: Checkpoint | None, world: World
) -> Parts:
    device, loggers = choose_device(config.device, world), _loggers(config)
    if resumed and resumed.demo["digest"] != summary(demos)["digest"]:
        raise UserError(
            f"The demo is not the one that {config.run_dir} was trained on "
            f"({resumed.demo['frames']:,} frames, score {resumed.demo['score']:,.10g}). Give that "
            "demo= and demo_until_score=, or begin a new run with init_from=."
        )

    simulator = simulator_for(config)
    replays = simulator.replays(demos)
    goal = simulator.goal(replays)
    config = config.replaced({"ppo.discount": fitted_discount(config, replays)})
    routes = [
        Route(replay, simulator.state_matcher(replay), config.tracking)
        for replay in replays
        if config.tracking.enabled and config.tracking.pace is None
    ]
    reward = scaled_to_demos(config.reward, replays, config.ppo.discount)
    sources: Sequence[DemoSource] = [partial(RouteRule, route) for route in routes] or replays
    if config.tracking.enabled and (pace := config.tracking.pace) is not None:
        paces = [Pace(replay, simulator.pace_counter(replay, pace)) for replay in replays]
        sources = [partial(PaceRule, each) for each in paces]
    start_rule = components.load("curriculum.start_rule", config.curriculum.start_rule, StartRule)
    make_env = EnvFactory(simulator, sources, reward, start_rule, BURST_STEPS if routes else 1)
    with make_env() as env:
        shape, actions = env.observation_space.shape or (), env.action_space
        last_starts, rules = env.get_wrapper_attr("last_starts"), env.get_wrapper_attr("rules")
        reward_frames = env.get_wrapper_attr("reward_frames")

    # It is given all ranks' episodes, so it needs no world.
    manager = ResetManager(
        last_starts, config.curriculum, replays[0].frames_per_step, reward_frames=reward_frames
    )
    manager.state_dict()  # refuses a start rule that cannot be saved
    if config.starting_point is not None:
        manager.starting_point = config.starting_point

    torch.manual_seed(config.seed)
    policy = _policy(config, replays, resumed, shape, actions)
    if device.type == "mps" and any(b.dtype == torch.float64 for b in policy.buffers()):
        raise UserError("Running normalisation needs float64, which mps lacks. Use device=cpu.")
    policy.mixed_precision = config.mixed_precision
    config = config.replaced({"policy.scenes": policy.encoder.config.scenes})  # it may add some
    check_minibatches(config.ppo, policy, config.vector.envs_on_each(world.size))
    losses = [loss.to(device) for loss in _auxiliary_losses(config, policy, simulator, rules)]
    return Parts(
        config, simulator, replays, make_env, manager, policy.to(device), losses, loggers, goal
    )


def _policy(
    config: TrainConfig,
    replays: Sequence[Replay],
    resumed: Checkpoint | None,
    shape: tuple[int, ...],
    actions: gym.Space[Any],
) -> Policy:
    action_count = gym.spaces.flatdim(actions)
    bounds = np.stack([actions.low, actions.high]) if isinstance(actions, gym.spaces.Box) else None
    source = resumed or (Checkpoint.load(config.init_from) if config.init_from else None)
    if source is None:
        policy = Policy(shape, action_count, config.policy, action_bounds=bounds)
        policy.fit(replays)
        policy.distribution.fit(np.concatenate([replay.demo.actions for replay in replays]))
        return policy
    policy = source.trusting_network(config).policy()
    trained_on = policy.observation_shape, policy.action_count, policy.distribution.action_shape
    if trained_on != (shape, action_count, actions.shape):
        raise UserError(
            f"The weights in {config.run_dir if resumed else config.init_from} are for the "
            f"{policy.action_count} actions of {source.config.game} and observations of shape "
            f"{policy.observation_shape}, but {config.game} has {action_count} and {shape}. "
            "Begin a new run, without init_from=."
        )
    if not resumed:
        policy.adapt(replays)
    return policy


def _auxiliary_losses(
    config: TrainConfig, policy: Policy, simulator: Simulator, rules: Sequence[EpisodeRule]
) -> list[AuxiliaryLoss]:
    kinds = [cast("type[AuxiliaryLoss]", Imitation)] * config.imitation.enabled
    kinds += [
        components.load("auxiliary_losses", name, AuxiliaryLoss) for name in config.auxiliary_losses
    ]
    demos = []
    for rule in rules if kinds else ():
        replay, frames = rule.replay, rule.frames_to_imitate(config.imitation.wait_frames)
        actions = simulator.demo_actions(replay)[frames // replay.frames_per_step]
        demos.append(DemoSteps(replay.observations, frames, actions))
    losses = [kind(policy, demos, config) for kind in kinds]
    names = ["policy_loss", "value_loss", *(loss.metric for loss in losses)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"Two losses would be logged as {twice[0]}. Rename a class, or drop one.")
    return losses


def _loggers(config: TrainConfig) -> list[type[Logger]]:
    names = dict.fromkeys(["tensorboard"] * config.tensorboard + [*config.loggers])
    loggers = [components.load("loggers", name, Logger) for name in names]
    for logger in loggers:
        if logger.extra and not find_spec(logger.extra):
            raise UserError(
                f"loggers= needs {logger.extra}. Install it with: pip install {logger.extra}"
            )
    return loggers
