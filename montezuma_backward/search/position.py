"""Find the RAM bytes that hold the player's position, by branching from saved states."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.rollouts import STEP_FRAMES

_DIRECTIONS = ("LEFT", "RIGHT", "UP", "DOWN")
_BRANCH_STEPS = 10
FRAMES_PER_STATE = (len(_DIRECTIONS) + 1) * _BRANCH_STEPS * STEP_FRAMES

_MAX_SPEED, _MIN_SMOOTH_SHARE, _MIN_EACH_WAY, _MIN_VALUES = 24, 0.85, 0.1, 8
# For the first, second and third coordinate: the share of states in which it must tell apart
# branches that the earlier ones do not.
_MIN_CONTROL = (0.1, 0.05, 0.25)


class Coordinate(NamedTuple):
    address: int
    name: str
    speed: float  # its usual change in a step of movement
    span: int  # between the lowest and the highest value seen


def _branches(emulator: Emulator, states: Sequence[bytes], actions: list[int]) -> np.ndarray:
    """The RAM as (state, action, step, address), with that action held from that state."""
    rams = []
    for state in states:
        for action in actions:
            emulator.unpack(state)
            rams.append(emulator.ram())
            for _ in range(_BRANCH_STEPS):
                emulator.hold(action, STEP_FRAMES)
                rams.append(emulator.ram())
    return np.array(rams, np.int16).reshape(len(states), len(actions), _BRANCH_STEPS + 1, -1)


def moves_like_a_position(rams: np.ndarray) -> np.ndarray:
    """For each address: small changes, both ways, over many values. Timers and flags fail that."""
    moves = np.diff(rams, axis=2).reshape(-1, rams.shape[-1])
    small = (moves != 0) & (abs(moves) <= _MAX_SPEED)
    up, down = (small & (moves > 0)).sum(0), (small & (moves < 0)).sum(0)
    values = np.array([len(np.unique(rams[..., address])) for address in range(rams.shape[-1])])
    return (
        (up + down >= _MIN_SMOOTH_SHARE * (moves != 0).sum(0))
        & (np.minimum(up, down) >= _MIN_EACH_WAY * (up + down))
        & (values >= _MIN_VALUES)
    )


def coordinates_in(rams: np.ndarray, action_names: Sequence[str]) -> list[Coordinate]:
    """Greedily, the bytes that best tell the branches apart.

    An enemy that chases the player adds nothing once the player's own position is chosen.
    """
    # As (state, action, other action, address). A flag that a key sets at once does not grow.
    gaps = abs(rams[:, :, None] - rams[:, None])
    parted = gaps[:, :, :, _BRANCH_STEPS // 2 :].min(axis=3) > 0
    parted &= gaps.max(axis=3) > gaps[:, :, :, 1]
    candidates, found = moves_like_a_position(rams), list[Coordinate]()
    for needed in _MIN_CONTROL:
        control = parted.any(axis=(1, 2)).mean(axis=0) * candidates
        address = int((parted.sum(axis=(0, 1, 2)) * (control >= needed)).argmax())
        if control[address] < needed:
            break
        action = action_names[1 + int(parted[:, 0, 1:, address].sum(axis=0).argmax())]
        name = "x" if action in ("LEFT", "RIGHT") else "y"
        name += f" {len(found) + 1}" * any(other.name == name for other in found)
        values = rams[..., address]
        moves = abs(np.diff(values, axis=2))
        speed = float(np.median(moves[moves > 0]))
        found.append(Coordinate(address, name, speed, int(np.ptp(values))))
        parted &= ~(gaps[..., address].max(axis=3) > 0)[..., None]
    return found


def find_position(emulator: Emulator, states: Sequence[bytes]) -> list[Coordinate]:
    """`states` are as `Emulator.pack` gives them. Empty if nothing answers to the joystick."""
    names = [name for name in _DIRECTIONS if name in emulator.action_names]
    actions = [emulator.noop, *map(emulator.action_names.index, names)]
    return coordinates_in(_branches(emulator, states, actions), ["NOOP", *names]) if names else []
