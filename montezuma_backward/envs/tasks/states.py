"""Save and restore the state of an environment that has no methods for it."""

import pickle
from contextlib import suppress
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

# Spaces, models, renderers and Gymnasium's own generator are no part of the state.
_LIBRARY_TYPES = (
    "gymnasium",
    "mujoco",
    "pygame",
)
_NOT_STATE = {
    *("spec", "metadata", "_np_random", "_np_random_seed", "_ezpickle_args", "_ezpickle_kwargs"),
    *("render_mode", "render_size", "screen", "surf", "clock", "window", "window_surface"),
}
# Resets move and resize things in the model, such as Adroit's door.
_MODEL_ARRAYS = ("body_pos", "body_quat", "geom_pos", "geom_size", "site_pos")
# A step leaves these one substep old, and some rewards read them before the next.
_STALE_ARRAYS = ("xpos", "xquat", "xipos", "site_xpos")


def with_states(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """`env`, as a `Restorable` one. `StepReplay` checks that it really is."""
    if env.has_wrapper_attr("save_state") and env.has_wrapper_attr("restore_state"):
        return env
    data = getattr(env.unwrapped, "data", None)
    return MujocoState(env) if type(data).__module__.startswith("mujoco") else AttributeState(env)


class AttributeState(gym.Wrapper[Any, Any, Any, Any]):
    """The state is the attributes of the innermost environment, where they can be pickled."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._is_state: dict[str, bool] = {}

    def save_state(self) -> Any:
        attributes = vars(self.unwrapped)
        for name in attributes.keys() - self._is_state.keys():
            self._is_state[name] = name not in _NOT_STATE and _can_be_state(attributes[name])
        # In one pickle, so that attributes that share an object still do.
        return pickle.dumps({k: v for k, v in attributes.items() if self._is_state[k]})

    def restore_state(self, state: Any) -> None:
        vars(self.unwrapped).update(pickle.loads(state))  # never from a file


def _can_be_state(value: Any) -> bool:
    if not (
        isinstance(value, gym.Env | gym.Space)
        or callable(value)
        or type(value).__module__.startswith(_LIBRARY_TYPES)
    ):
        with suppress(Exception):  # a handle of any library can raise nearly anything
            pickle.loads(pickle.dumps(value))
            return True
    return False


class MujocoState(AttributeState):
    def _arrays(self) -> list[np.ndarray]:
        simulation: Any = self.unwrapped
        return [getattr(simulation.model, name) for name in _MODEL_ARRAYS] + [
            getattr(simulation.data, name) for name in _STALE_ARRAYS
        ]

    def save_state(self) -> Any:
        import mujoco

        simulation: Any = self.unwrapped
        kind = mujoco.mjtState.mjSTATE_INTEGRATION
        physics = np.empty(mujoco.mj_stateSize(simulation.model, kind))
        mujoco.mj_getState(simulation.model, simulation.data, physics, kind)
        return super().save_state(), physics, deepcopy(self._arrays())

    def restore_state(self, state: Any) -> None:
        import mujoco

        simulation: Any = self.unwrapped
        attributes, physics, arrays = state
        super().restore_state(attributes)
        for ours, saved in zip(self._arrays(), arrays, strict=True):
            ours[:] = saved
        mujoco.mj_setState(
            simulation.model, simulation.data, physics, mujoco.mjtState.mjSTATE_INTEGRATION
        )
