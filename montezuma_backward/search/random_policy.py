"""Random play."""

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.errors import UserError
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.rollouts import STEP_FRAMES

NOOP = b"\0"
_WAIT_SHARE = 1 / 3


class RandomPolicy:
    def __init__(self, emulator: Emulator, config: SearchConfig, seed: int) -> None:
        names = emulator.action_names
        wanted = [name.upper() for name in config.actions] or names
        if unknown := [name for name in wanted if name not in names]:
            raise UserError(
                f"{emulator.game} has no action {unknown[0]}. "
                f"Choose search.actions from {', '.join(names)}."
            )
        self._actions = np.array([names.index(name) for name in wanted], np.uint8)
        self.hold_frames = config.hold_frames
        self._wait_steps = config.wait_frames // STEP_FRAMES if "NOOP" in names else 0
        self.random = np.random.default_rng(seed)

    def actions(self, steps: int, before: bytes) -> bytes:
        """Actions that are each held for a while, going on from the last of `before`."""
        change_probability = STEP_FRAMES / self.hold_frames * 2 ** self.random.uniform(-1.5, 1.5)
        picks = self.random.choice(self._actions, steps + 1)
        if before and self.random.random() < 0.5:
            picks[0] = before[-1]
        return bytes(picks[np.cumsum(self.random.random(steps) < change_probability)])

    def wait(self) -> bytes:
        """Most often none."""
        waits = self.random.random() < _WAIT_SHARE
        return NOOP * int(self.random.integers(self._wait_steps + 1)) if waits else b""

    def rollout(self, steps: int, before: bytes) -> bytes:
        """As `actions`, at times after a wait: the archive keeps the earliest arrival at a gate."""
        return (self.wait() + self.actions(steps, before))[:steps]
