"""Find a RAM byte that counts a game's turns or gates, at a pace that depends on the play."""

from collections.abc import Sequence

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.rollouts import STEP_FRAMES

_GAMES, _MAX_STEPS = 4, 3000
_MIN_COUNTS_PER_GAME, _MIN_STEPS_PER_COUNT = 3, 25
_MAX_CLOCK_AGREEMENT = 0.9


def _played(emulator: Emulator, state: bytes, actions: bytes) -> tuple[np.ndarray, np.ndarray]:
    """For each step before the game's end, the change of each byte and whether it paid."""
    emulator.unpack(state)
    rams, gains = [emulator.ram()], []
    for action in actions:
        gained = max(emulator.hold(action, STEP_FRAMES)) > 0
        if emulator.game_over():
            break
        rams.append(emulator.ram())
        gains.append(gained)
    return np.diff(np.array(rams, np.int16), axis=0), np.array(gains, bool)


def pace_in(games: Sequence[tuple[np.ndarray, np.ndarray]]) -> int | None:
    """The slowest byte that counts one way all game long, and is neither a clock nor the score."""
    moves, gains = (np.concatenate(column) for column in zip(*games, strict=True))
    counts = (moves != 0).sum(axis=0)
    fits = (moves > 0).any(axis=0) != (moves < 0).any(axis=0)
    fits &= counts >= _MIN_COUNTS_PER_GAME * len(games)
    fits &= (counts * _MIN_STEPS_PER_COUNT <= len(moves)) & moves[~gains].any(axis=0)
    for third in zip(*(np.array_split(game, 3) for game, _ in games), strict=True):
        fits &= np.concatenate(third).any(axis=0)
    shortest = min(len(game) for game, _ in games)
    changed = np.array([game[:shortest] != 0 for game, _ in games])
    fits &= changed.all(axis=0).sum(axis=0) < _MAX_CLOCK_AGREEMENT * changed.any(axis=0).sum(axis=0)
    return min(np.flatnonzero(fits).tolist(), key=counts.__getitem__, default=None)


def find_pace(emulator: Emulator, state: bytes, policy: RandomPolicy) -> int | None:
    """From a few games of random play. `state` is as `Emulator.pack` gives it."""
    plans = [policy.actions(_MAX_STEPS, b"") for _ in range(_GAMES)]
    return pace_in([_played(emulator, state, plan) for plan in plans])
