"""Play recorded actions on the emulator, checking every reward."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.errors import UserError

Patches = Mapping[int, dict[int, int]]  # frame -> RAM address -> value
_CURE = (
    "Check that it is for this game, with one action per frame from the game's start and no "
    "sticky actions."
)


class ReplayError(UserError):
    """The actions do not give the recorded rewards."""

    facts: dict[str, Any]  # game, frames, score, departs_at_frame

    @classmethod
    def at(
        cls, frame: int, game: str, rewards: np.ndarray, cause: str, cure: str = _CURE
    ) -> "ReplayError":
        error = cls(f"The demo does not replay on {game}: at frame {frame:,} {cause}. {cure}")
        score = float(rewards.sum())
        error.facts = {
            "game": game,
            "frames": len(rewards),
            "score": score,
            "departs_at_frame": frame,
        }
        return error


def check_reward(frame: int, game: str, rewards: np.ndarray, actual: float) -> None:
    if actual != rewards[frame - 1]:
        cause = f"it records a reward of {rewards[frame - 1]:g}, but the game gives {actual:g}"
        raise ReplayError.at(frame, game, rewards, cause)


def replay(
    emulator: Emulator,
    actions: np.ndarray,
    rewards: np.ndarray,
    patches: Patches,
    first_frame: int = 0,
    last_frame: int | None = None,
) -> Iterator[int]:
    """Take an emulator that stands at `first_frame` on, yielding each frame that it reaches.

    Frame n is the moment after n actions, and after any patch for n.
    """
    for frame, action in enumerate(actions[first_frame:last_frame].tolist(), first_frame + 1):
        if not 0 <= action < emulator.demo_action_count:
            cause = f"it takes action {action}, but the game has {len(emulator.action_set)} actions"
            raise ReplayError.at(frame, emulator.game, rewards, cause)
        check_reward(frame, emulator.game, rewards, emulator.act(action))
        if frame in patches:
            emulator.write_ram(patches[frame])
        yield frame
