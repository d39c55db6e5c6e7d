"""The one place that chooses among the kinds of environment."""

from montezuma_backward.config import TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.atari.simulator import AtariSimulator, check_same_variant
from montezuma_backward.envs.atari.stock import is_stock_env
from montezuma_backward.envs.replay import Replay
from montezuma_backward.envs.restorable import RestorableSimulator
from montezuma_backward.envs.simulator import Env, Simulator
from montezuma_backward.envs.tasks.replay import StepReplay
from montezuma_backward.envs.tasks.states import with_states
from montezuma_backward.errors import UserError


def simulator_for(config: TrainConfig) -> Simulator:
    return RestorableSimulator(config) if config.env else AtariSimulator(config)


def adapted(env: Env) -> Env:
    """A user's environment in the form in which episodes can start inside a demo."""
    if is_stock_env(env):
        return AtariSteps.from_stock(env)
    if isinstance(env, AtariSteps):
        return env
    is_atari = isinstance(env.unwrapped, AtariSteps) or is_stock_env(env.unwrapped)
    if is_atari and not env.has_wrapper_attr("restore_state"):
        raise UserError(
            "The curriculum needs an Atari environment with no other wrapper around it, "
            "or one with save_state() and restore_state(state)."
        )
    return with_states(env)


def replay_for(env: Env, demo: Demo) -> Replay:
    if not isinstance(env, AtariSteps):
        return StepReplay(env, demo)
    if demo.game != env.emulator.game:
        raise UserError(f"The demo is for {demo.game}, not {env.emulator.game}.")
    check_same_variant(demo, env.emulator, "the environment")
    return AtariReplay(demo, env.observation_config)
