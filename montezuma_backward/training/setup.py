"""Check a config and build what a run needs. All bad input is refused here, before any worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from montezuma_backward.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig
from montezuma_backward.curriculum.manager import ResetManager
from montezuma_backward.demos.demo import Demo
from montezuma_backward.distributed import World
from montezuma_backward.envs.atari_replay import AtariReplay
from montezuma_backward.envs.custom import CustomFactory, flattened, make_custom_env
from montezuma_backward.envs.factory import AtariFactory
from montezuma_backward.envs.group import EnvFactory
from montezuma_backward.envs.pace import last_start_of
from montezuma_backward.envs.replay import StepReplay
from montezuma_backward.envs.rewards import scaled_to_demos
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.errors import UserError
from montezuma_backward.ppo.imitation import Imitation
from montezuma_backward.ppo.learner import sequences_per_rollout
from montezuma_backward.ppo.networks import Policy
from montezuma_backward.tracking.referee import RouteReferee
from montezuma_backward.tracking.route import Route
from montezuma_backward.training.demo_source import summary
from montezuma_backward.training.first_policy import first_policy
from montezuma_backward.training.hardware import choose_device
from montezuma_backward.training.lessons import lesson
from montezuma_backward.training.trials import trial_factory

Factory = AtariFactory | CustomFactory


@dataclass(frozen=True)
class Parts:
    factory: Factory
    policy: Policy
    manager: ResetManager
    imitation: Imitation | None


def prepare(
    config: TrainConfig, demos: Sequence[Demo], resumed: Checkpoint | None, world: World
) -> Parts:
    device = choose_device(config.device, world)
    _check_minibatches(config, world)
    if resumed and resumed.demo["digest"] != summary(demos)["digest"]:
        raise UserError(
            f"The demo is not the one that {config.run_dir} was trained on "
            f"({resumed.demo['frames']:,} frames, score {resumed.demo['score']:,.10g}). Give that "
            "demo= and demo_until_score=, or begin a new run with init_from=."
        )
    factory, routes = (_custom if config.env else _atari)(config, demos)
    replays = factory.replays
    starts = [np.arange(0, last_start_of(r) + 1, r.frames_per_step) for r in replays]
    with factory() as env:
        last_starts, action_count = env.get_wrapper_attr("last_starts"), int(env.action_space.n)  # type: ignore[attr-defined]
        shape = env.observation_space.shape or ()
    manager = ResetManager(last_starts, config.curriculum, replays[0].frames_per_step, world)
    if config.starting_point is not None:
        manager.starting_point = config.starting_point
    policy = resumed.policy() if resumed else first_policy(config, replays, shape, action_count)
    if (policy.observation_shape, policy.action_count) != (shape, action_count):
        raise UserError(f"{config.env} has changed its observations or actions since this run.")
    policy.mixed_precision = config.mixed_precision
    taught = [route.frames_with_loops(config.imitation.wait_frames) for route in routes] or starts
    lessons = [lesson(*pair, config.imitation) for pair in zip(replays, taught, strict=True)]
    imitation = Imitation(lessons, config.imitation) if config.imitation.enabled else None
    return Parts(factory, policy.to(device), manager, imitation)


def _atari(config: TrainConfig, demos: Sequence[Demo]) -> tuple[Factory, list[Route]]:
    replays = [AtariReplay(demo, config.observation) for demo in demos]
    routes = [Route(replay, config.tracking) for replay in replays if config.tracking.enabled]
    reward = scaled_to_demos(config.reward, replays, config.ppo.discount)
    referees = [partial(RouteReferee, route) for route in routes]
    return AtariFactory(replays, config.play, reward, config.curriculum, referees), routes


def _custom(config: TrainConfig, demos: Sequence[Demo]) -> tuple[Factory, list[Route]]:
    env_id = str(config.env)
    with flattened(make_custom_env(env_id)) as env:
        replays = [StepReplay(env, demo) for demo in demos]
    reward = scaled_to_demos(config.reward, replays, config.ppo.discount)
    return CustomFactory(env_id, replays, config.play, reward, config.curriculum), []


def _check_minibatches(config: TrainConfig, world: World) -> None:
    envs = config.vector.envs_on_each(world.size)
    most = sequences_per_rollout(config.policy.kind == "gru", config.ppo.rollout_steps, envs)
    if config.ppo.minibatches > most:
        raise UserError(
            f"ppo.minibatches={config.ppo.minibatches} is more than a rank's {envs} environments "
            f"can fill. Use {most} or fewer, or more environments."
        )


def start_envs(config: TrainConfig, factory: EnvFactory, world: World, videos: Path) -> VectorEnv:
    factories = [factory] * config.vector.envs_on_each(world.size)
    if config.video_every and world.rank == 0:
        from montezuma_backward.envs.video import EpisodeVideo  # loads FFmpeg

        factories[0] = lambda: EpisodeVideo(factory(), videos, every=config.video_every or 1)
    return VectorEnv(factories, _workers(config, world), config.health)


def start_trial_envs(config: TrainConfig, demos: Sequence[Demo], world: World) -> VectorEnv:
    count = -(-config.evaluation.episodes // world.size)
    factories = [trial_factory(config, demos)] * count
    return VectorEnv(factories, _workers(config, world), config.health)


def _workers(config: TrainConfig, world: World) -> int:
    return world.cores - 1 if config.vector.workers is None else config.vector.workers
