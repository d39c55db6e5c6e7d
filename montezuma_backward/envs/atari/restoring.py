"""Check that a restored game plays on as the straight one does."""

from collections.abc import Sequence

import numpy as np

from montezuma_backward.envs.atari.emulator import ALE_VERSION, Emulator, is_mid_frame
from montezuma_backward.errors import UserError

_RANDOM_RUNS, _RUN_FRAMES, _HOLD_FRAMES = 4, 32, 8


def _played(emulator: Emulator, actions: Sequence[int]) -> list[tuple[int, bytes, int, bool]]:
    return [
        (emulator.act(action), emulator.ram().tobytes(), emulator.lives(), emulator.game_over())
        for action in actions
    ]


def restores_exactly(straight: Emulator, other: Emulator, actions: Sequence[int]) -> bool:
    """Play `actions` on `straight`, and on `other` from the same state."""
    other.restore(straight.save())
    return _played(straight, actions) == _played(other, actions)


def random_actions(emulator: Emulator, frames: int, random: np.random.Generator) -> list[int]:
    picks = random.integers(len(emulator.action_set), size=frames // _HOLD_FRAMES)
    return list(picks.repeat(_HOLD_FRAMES).tolist())


def check_restores(emulator: Emulator) -> None:
    """By a little random play from where `emulator` stands, to which it is then restored."""
    start, random = emulator.save(), np.random.default_rng(0)
    other = Emulator(emulator.game, mode=emulator.mode, difficulty=emulator.difficulty)
    for _ in range(_RANDOM_RUNS):
        actions = random_actions(emulator, _RUN_FRAMES, random)
        mid_frame = is_mid_frame(emulator.save())
        if not (restores_exactly(emulator, other, actions) or mid_frame):
            raise inexact(emulator.game, "in random play")
    emulator.restore(start)


def inexact(game: str, where: str) -> UserError:
    return UserError(
        f"ale-py {ALE_VERSION} does not restore {game} exactly: {where}, a restored game departs "
        "from the straight one. Pick another game, or another release of ale-py."
    )
