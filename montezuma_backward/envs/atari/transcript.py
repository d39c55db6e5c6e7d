"""Recover the actions that an episode with sticky actions really had."""

from typing import Any

import gymnasium as gym

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.errors import UserError


class Transcript(gym.Wrapper[Any, int, Any, int]):
    """Notes the action that each frame really had.

    ALE does not tell when an action stuck. So a second console follows, and tries the ones that
    may have been held until its state is the same.
    """

    def __init__(self, env: gym.Env[Any, Any], shadow: Emulator, actions: list[int]) -> None:
        super().__init__(env)
        self._ale, self._shadow, self._actions = env.get_wrapper_attr("ale"), shadow, actions
        self._asked = [shadow.noop]  # the latest last

    def step(self, action: int) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result, shadow = self.env.step(action), self._shadow
        before, after = shadow.save(), self._ale.cloneState().serialize()
        self._asked = [*(older for older in self._asked if older != action), action]
        for tried in reversed(self._asked):
            shadow.act(tried)
            if shadow.save() == after:
                self._actions.append(tried)
                return result
            shadow.restore(before)
        raise UserError(f"Frame {len(self._actions) + 1:,} of the episode cannot be replayed.")
