"""Choose the RAM bytes that mark lasting progress, such as the room and the things carried."""

from collections.abc import Iterable, Sequence

import numpy as np

from montezuma_backward.search.changes import ACROSS, ALONE, DOWN, UP, WITH_REWARD, WITH_SCENE

_MAX_CHANGE_RATE = 1 / 25  # per step
_SCORE_DIGITS = 7
_MIN_AGREEMENT = 0.9
_MIN_COUNTS = 8
_BEFORE_BONUS = 0.95
_EXPLAINED_ODDS = 8  # changes at a new scene or a reward, for each change at any other time
_COMMON_REWARD_SHARE = 0.5
_ROOM_COVERAGE, _SAME_DOORS, _SPLITS_PER_ROOM = 0.7, 0.15, 1.5


def distinct_rows(columns: np.ndarray) -> int:
    return len({row.tobytes() for row in columns})


def _decides(cause: np.ndarray, effect: np.ndarray) -> bool:
    """Whether a column of small numbers all but decides one of bytes, which varies."""
    kinds, counts = np.unique(cause * 256 + effect, return_counts=True)
    commonest = np.zeros(cause.max() + 1, int)
    np.maximum.at(commonest, kinds // 256, counts)
    return bool(np.ptp(effect) and commonest.sum() >= _MIN_AGREEMENT * len(cause))


def _shows_score(values: np.ndarray, scores: np.ndarray) -> bool:
    """Whether two neighbouring digits of the score decide the byte, and it decides one of them."""
    points, byte = np.unique(np.stack([abs(scores).astype(np.int64), values], axis=1), axis=0).T
    return any(
        _decides(digits, byte) and (_decides(byte, digits % 10) or _decides(byte, digits // 10))
        for digits in (points // 10**place % 100 for place in range(_SCORE_DIGITS))
    )


def candidates(
    changes: np.ndarray, steps: int, rams: np.ndarray, scores: np.ndarray
) -> tuple[list[int], list[int]]:
    """The bytes that change with the scene, and those that change with rewards; commonest first.

    `changes` were counted over `steps`, and `rams` and `scores` are those of the archive.
    """
    explained = changes[WITH_SCENE] + changes[WITH_REWARD]
    lasting = (explained > _EXPLAINED_ODDS * changes[ALONE]) & (
        changes[UP] + changes[DOWN] < _MAX_CHANGE_RATE * steps
    )
    order = [int(address) for address in np.argsort(-explained, kind="stable") if lasting[address]]
    scenes = [a for a in order if changes[WITH_SCENE, a] >= changes[WITH_REWARD, a]]
    # A rare reward and its item cannot be told apart, and the score's high digits do no harm.
    often = changes[WITH_REWARD] > _COMMON_REWARD_SHARE * changes[WITH_REWARD, order].max(initial=0)
    digits = [a for a in order if often[a] and _shows_score(rams[:, a], scores)]
    return [a for a in scenes if a not in digits], [a for a in order if a not in scenes + digits]


def room_bytes(
    changes: np.ndarray, scenes: Sequence[int], rams: np.ndarray, level: int | None = None
) -> list[int]:
    """Those that change at nearly every door, and hardly ever elsewhere.

    One alone may be only the room's colour, so others join it while they add few areas.
    """
    net = changes[ACROSS] - changes[ALONE] - changes[WITH_REWARD]
    found = [a for a in scenes if net[a] >= _ROOM_COVERAGE * net[scenes].max(initial=1)]
    if not found:
        return []
    columns, levels = rams.astype(int).T, [] if level is None else [level]

    def decided(address: int) -> int:
        _, rooms = np.unique(rams[:, [*levels, address]], axis=0, return_inverse=True)
        return sum(_decides(rooms, columns[other]) for other in scenes)

    # The last room's number changes as often, and an enemy's byte more often, as a flash may
    # look like a door. Both decide less of the scene.
    first, *others = sorted(found, key=decided, reverse=True)
    others = [a for a in others if abs(net[a] - net[first]) <= _SAME_DOORS * net[first]]
    max_areas = _SPLITS_PER_ROOM * distinct_rows(rams[:, [*levels, first]])
    kept = within_limit(rams, [first, *levels], others, max_areas)
    return [address for address in without_repeats(rams, kept) if address in found]


def last_room_bytes(rooms: Sequence[int], rams: np.ndarray) -> list[int]:
    """Those of `room_bytes` that hold another room's number, and so say only which way led in."""
    return [a for a in rooms[1:] if np.isin(rams[:, a], rams[:, rooms[0]]).mean() >= _MIN_AGREEMENT]


def level_byte(changes: np.ndarray, rams: np.ndarray, scores: np.ndarray) -> int | None:
    """One that only rises, at a new scene, to plays that outscore nearly all before them."""
    rises = (changes[DOWN] == 0) & (changes[WITH_SCENE] >= _MIN_AGREEMENT * changes[UP].clip(1))

    def levels(address: int) -> int:
        groups = [scores[rams[:, address] == value] for value in np.unique(rams[:, address])]
        # A few states may be from the middle of a bonus that is counted out.
        tops = [np.quantile(group, _BEFORE_BONUS, method="lower") for group in groups]
        return len(groups) * all(
            top < new.min() for top, new in zip(tops, groups[1:], strict=False)
        )

    counts = {at: count for at in np.flatnonzero(rises).tolist() if (count := levels(at)) > 1}
    return max(counts, key=counts.__getitem__, default=None)


def counters(changes: np.ndarray, rams: np.ndarray) -> list[int]:
    """Bytes that count one way only, and not with rewards: time, turns or gates. Busiest first."""
    totals = changes[UP] + changes[DOWN]
    one_way = (changes[UP] == 0) | (changes[DOWN] == 0)
    counting = one_way & (totals >= _MIN_COUNTS) & (changes[WITH_REWARD] < _MIN_AGREEMENT * totals)
    found = [at for at in np.flatnonzero(counting).tolist() if len(np.unique(rams[:, at])) > 2]
    return sorted(found, key=lambda at: -totals[at])


def within_limit(
    rams: np.ndarray, chosen: Sequence[int], more: Iterable[int], max_areas: float
) -> list[int]:
    """`chosen`, and each of `more` in turn that does not make too many areas of `rams`."""
    kept, areas = list(chosen), distinct_rows(rams[:, list(chosen)])
    for address in more:
        if (count := distinct_rows(rams[:, [*kept, address]])) <= max(max_areas, areas):
            kept, areas = [*kept, address], count
    return kept


def without_repeats(rams: np.ndarray, addresses: Iterable[int]) -> list[int]:
    """Those that add to the areas of the ones before them."""
    kept, areas = list[int](), 1
    for address in addresses:
        if (count := distinct_rows(rams[:, [*kept, address]])) > areas:
            kept, areas = [*kept, address], count
    return kept
