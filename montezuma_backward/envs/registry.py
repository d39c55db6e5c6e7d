"""The one place that chooses among the kinds of environment."""

from montezuma_backward.config import TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.atari.simulator import AtariSimulator, check_same_variant
from montezuma_backward.envs.atari.stock import is_stock_env
from montezuma_backward.envs.replay import Replay
from montezuma_backward.envs.restorable import RestorableSimulator, StepReplay
from montezuma_backward.envs.simulator import Env, Simulator
from montezuma_backward.errors import UserError


def simulator_for(config: TrainConfig) -> Simulator:
    return RestorableSimulator(config) if config.env else AtariSimulator(config)


def adapted(env: Env) -> Env:
    """A user's environment in the form in which episodes can start inside a demo."""
    return AtariSteps.from_stock(env) if is_stock_env(env) else env


def replay_for(env: Env, demo: Demo) -> Replay:
    if not isinstance(env, AtariSteps):
        return StepReplay(env, demo)
    if demo.game != env.emulator.game:
        raise UserError(f"The demo is for {demo.game}, not {env.emulator.game}.")
    check_same_variant(demo, env.emulator, "the environment")
    return AtariReplay(demo, env.observation_config)
