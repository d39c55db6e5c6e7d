"""Check a config and build what a run needs. All bad input is refused here, before any worker."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from montezuma_backward.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig
from montezuma_backward.curriculum.manager import ResetManager
from montezuma_backward.demos.demo import Demo
from montezuma_backward.distributed import World
from montezuma_backward.envs.atari_replay import AtariReplay
from montezuma_backward.envs.factory import AtariFactory
from montezuma_backward.envs.vector import VectorEnv
from montezuma_backward.errors import UserError
from montezuma_backward.ppo.learner import sequences_per_rollout
from montezuma_backward.ppo.networks import Policy
from montezuma_backward.training.hardware import choose_device

_BACKGROUND_IMAGES = 1000


@dataclass(frozen=True)
class Parts:
    factory: AtariFactory
    policy: Policy
    manager: ResetManager


def prepare(config: TrainConfig, demo: Demo, resumed: Checkpoint | None, world: World) -> Parts:
    device = choose_device(config.device, world)
    _check_minibatches(config, world)
    if resumed and resumed.demo["digest"] != demo.digest:
        raise UserError(
            f"The demo is not the one that {config.run_dir} was trained on "
            f"({resumed.demo['frames']:,} frames, score {resumed.demo['score']:,.10g}). Give that "
            "demo= and demo_until_score=, or begin a new run with init_from=."
        )
    replay = AtariReplay(demo, config.observation)
    factory = AtariFactory(replay, config.play, config.reward, config.curriculum)
    with factory() as env:
        last_start, action_count = env.get_wrapper_attr("last_start"), int(env.action_space.n)  # type: ignore[attr-defined]
    manager = ResetManager(last_start, config.curriculum, replay.frames_per_step, world)
    if config.starting_point is not None:
        manager.starting_point = config.starting_point
    policy = resumed.policy() if resumed else _new_policy(config, replay, action_count)
    policy.mixed_precision = config.mixed_precision
    return Parts(factory, policy.to(device), manager)


def _check_minibatches(config: TrainConfig, world: World) -> None:
    envs = config.vector.envs_on_each(world.size)
    most = sequences_per_rollout(config.policy.kind == "gru", config.ppo.rollout_steps, envs)
    if config.ppo.minibatches > most:
        raise UserError(
            f"ppo.minibatches={config.ppo.minibatches} is more than a rank's {envs} environments "
            f"can fill. Use {most} or fewer, or more environments."
        )


def _new_policy(config: TrainConfig, replay: AtariReplay, action_count: int) -> Policy:
    torch.manual_seed(config.seed)
    policy = Policy(config.observation.shape, action_count, config.policy)
    if config.init_from is None:
        step = replay.frames_per_step
        steps = np.linspace(0, replay.demo.frames // step, _BACKGROUND_IMAGES, dtype=int)
        policy.center_on(replay.observations(np.unique(steps) * step)[:, -1])
        return policy
    source = Checkpoint.load(config.init_from)
    if changed := config.network_changes(source.config):
        raise UserError(
            f"The weights in {config.init_from} do not fit this run: they need "
            f"{' '.join(changed)}. Give those settings, or leave out init_from=."
        )
    if source.action_count != action_count:
        raise UserError(
            f"The weights in {config.init_from} are for the {source.action_count} actions of "
            f"{source.config.game}, but {config.game} has {action_count}. Leave out init_from=."
        )
    policy.load_state_dict(source.weights)
    return policy


def start_envs(config: TrainConfig, factory: AtariFactory, world: World, videos: Path) -> VectorEnv:
    factories = [factory] * config.vector.envs_on_each(world.size)
    if config.video_every and world.rank == 0:
        factories[0] = replace(factory, video_path=videos, video_every=config.video_every)
    workers = world.cores - 1 if config.vector.workers is None else config.vector.workers
    return VectorEnv(factories, workers)
