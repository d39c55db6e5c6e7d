"""Find the RAM bytes that hold the player's position, by branching from saved states."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from montezuma_backward.envs.atari.emulator import RAM_BYTES, Emulator
from montezuma_backward.search.rollouts import STEP_FRAMES

_KEYS = ("LEFT", "RIGHT", "UP", "DOWN", "FIRE")
_BRANCH_STEPS = 10

_MAX_SPEED, _MIN_SMOOTH_SHARE, _MIN_EACH_WAY, _MIN_VALUES = 24, 0.85, 0.1, 8
# For each coordinate: the share of states in which it must tell apart branches that no earlier
# one does.
_MIN_CONTROL = (0.1, 0.05)
_MAX_SPRITE_PIXELS, _MIN_SIGHTINGS = 600, 8
_FIRED_SHARE, _NEARLY, _AGREES = 0.1, 0.75, 0.6
_UNSEEN_WEIGHT = 0.1  # in a game that scrolls, no byte agrees with the screen


class Coordinate(NamedTuple):
    address: int
    name: str
    speed: float  # its usual change in a step of movement
    span: int  # between the lowest and the highest value seen


def _branch(emulator: Emulator, state: bytes, action: int) -> tuple[np.ndarray, np.ndarray]:
    """The RAM at first and after each step of that action, and the screen after each step."""
    emulator.unpack(state)
    rams, screens = [emulator.ram()], []
    for _ in range(_BRANCH_STEPS):
        emulator.hold(action, STEP_FRAMES)
        rams.append(emulator.ram())
        screens.append(emulator.grey_screen().copy())
    return np.array(rams, np.int16), np.array(screens)


def _sightings(branches: Sequence[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    """Where a branch first looks unlike the first one, the player is: row, column, then the RAM."""
    for rams, screens in branches[1:]:
        differences = screens != branches[0][1]
        step = int(differences.any(axis=(1, 2)).argmax())
        if 0 < len(pixels := np.argwhere(differences[step])) <= _MAX_SPRITE_PIXELS:
            yield np.concatenate([np.median(pixels, axis=0), rams[step + 1]])


def agreement_with_screen(sightings: np.ndarray) -> np.ndarray:
    """For each address, its best squared correlation with the player's row or column."""
    if len(sightings) < _MIN_SIGHTINGS:
        return np.zeros(RAM_BYTES)
    centred = sightings - sightings.mean(axis=0)
    units = centred / np.linalg.norm(centred, axis=0).clip(min=1e-9)
    return ((units[:, :2].T @ units[:, 2:]) ** 2).max(axis=0)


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


def _parting(rams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which branches a byte tells apart for good, and which at all.

    Both are (state, action, other action, address). A flag that a key sets at once does not grow.
    """
    gaps = abs(rams[:, :, None] - rams[:, None])
    lasting = gaps[:, :, :, _BRANCH_STEPS // 2 :].min(axis=3) > 0
    return lasting & (gaps.max(axis=3) > gaps[:, :, :, 1]), gaps.max(axis=3) > 0


def coordinates_in(
    rams: np.ndarray, action_names: Sequence[str], agreement: np.ndarray
) -> list[Coordinate]:
    """Greedily, the bytes that best tell apart the branches in (state, action, step, address).

    An enemy that chases the player adds nothing once the player's own position is chosen. A speed
    or a heading parts the branches sooner than a position does, but disagrees with the screen.
    """
    parted, differ = _parting(rams)
    candidates, found = moves_like_a_position(rams), list[Coordinate]()
    for needed in _MIN_CONTROL:
        control = parted.any(axis=(1, 2)).mean(axis=0) * candidates
        merit = parted.sum(axis=(0, 1, 2)) * (_UNSEEN_WEIGHT + agreement**2)
        address = int((merit * (control >= needed)).argmax())
        if control[address] < needed:
            break
        action = action_names[1 + int(parted[:, 0, 1:, address].sum(axis=0).argmax())]
        name = "x" if action in ("LEFT", "RIGHT") else "y"
        name += f" {len(found) + 1}" * any(other.name == name for other in found)
        values = rams[..., address]
        moves = abs(np.diff(values, axis=2))
        speed = float(np.median(moves[moves > 0]))
        found.append(Coordinate(address, name, speed, int(np.ptp(values))))
        parted &= ~differ[..., address, None]
    return found


def _probe(emulator: Emulator, states: Sequence[bytes]) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The arguments of `coordinates_in`."""
    names = ["NOOP", *(name for name in _KEYS if name in emulator.action_names)]
    actions = [emulator.noop, *map(emulator.action_names.index, names[1:])]
    rams, sightings = [], list[np.ndarray]()
    for state in states:
        branches = [_branch(emulator, state, action) for action in actions]
        rams.append([branch_rams for branch_rams, _ in branches])
        sightings += _sightings(branches)
    return np.array(rams), names, agreement_with_screen(np.array(sightings))


def find_position(emulator: Emulator, states: Sequence[bytes]) -> list[Coordinate]:
    """`states` are as `Emulator.pack` gives them. Empty if nothing answers to the joystick."""
    rams, names, agreement = _probe(emulator, states)
    moves = len(names) - ("FIRE" in names)
    found = coordinates_in(rams[:, :moves], names, agreement) if moves > 1 else []
    # The button may jump. Where the stick gives two coordinates, it would only add a bullet.
    return coordinates_in(rams, names, agreement) if len(found) == 1 else found


def addresses_in_room(
    emulator: Emulator, states: Sequence[bytes], position: Sequence[Coordinate]
) -> list[int]:
    """For each coordinate of the game's `position`, its address in the room of these `states`.

    The sprite that is the player in one room may be a shot in another. It goes wherever the player
    does until it is fired, so bytes that ignore the button are taken if they do as well.
    """
    known = [place.address for place in position]
    rams, names, agreement = _probe(emulator, states)
    parted, _ = _parting(rams)
    is_fired = parted[:, 0, -1].mean(axis=0) > _FIRED_SHARE
    if names[-1] != "FIRE" or not is_fired[known].any():
        return known
    found = coordinates_in(rams[:, :-1] * ~is_fired, names, agreement)
    own = {place.name: place.address for place in found}
    if own.keys() != {place.name for place in position}:  # the button jumps
        return known
    rivals, control = [own[place.name] for place in position], parted[:, :-1, :-1].sum((0, 1, 2))
    as_good = (control[rivals] >= _NEARLY * control[known]) & (agreement[rivals] > _AGREES)
    return rivals if as_good.all() else known
