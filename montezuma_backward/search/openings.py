"""The rollouts from the start that a search tries before any random ones."""

from collections.abc import Callable, Sequence

import numpy as np

from montezuma_backward.config.types import MAX_EPISODE_FRAMES
from montezuma_backward.demos.hazards import is_race
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.entries import LOST_LIFE_COST, Entry
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import NOOP
from montezuma_backward.search.rollouts import STEP_FRAMES
from montezuma_backward.search.start import Start

_RACE_TEST_FRAMES, _LONGEST_RACE_FRAMES = 120, 20_000
_FIRST_HELD_STEPS, _HELD_GROWTH = 128, 4


def _played(start: Entry, plans: Sequence[bytes], pool: RolloutPool) -> list[list[Entry]]:
    return list(pool.play([(start, plan) for plan in plans]))


def follow(start: Entry, plans: Sequence[bytes], pool: RolloutPool, archive: Archive) -> None:
    for found in _played(start, [plan for plan in plans if plan], pool):
        archive.add(start, found)


def finish_any_race(start: Start, pool: RolloutPool, archive: Archive) -> None:
    """In a race every step on lowers the score, so the search needs a finish to improve on."""
    start.emulator.unpack(start.entry.state)
    if is_race(np.array(start.emulator.hold(NOOP[0], _RACE_TEST_FRAMES))):
        follow(start.entry, [NOOP * (_LONGEST_RACE_FRAMES // STEP_FRAMES)], pool, archive)


def hold_each_action(
    start: Start, pool: RolloutPool, archive: Archive, may_go_on: Callable[[], bool]
) -> None:
    """With all lives, and for as long as it pays: no demo should score less than that."""
    config, steps = pool.config, _FIRST_HELD_STEPS
    actions = list(range(len(start.emulator.action_set)))
    pool.configure(config.replaced({"keep_lives": False}))
    while actions and steps < _HELD_GROWTH * MAX_EPISODE_FRAMES / STEP_FRAMES and may_go_on():
        length, paying = min(steps, MAX_EPISODE_FRAMES // STEP_FRAMES), {}
        plans = [bytes([action]) * length for action in actions]
        for action, found in zip(actions, _played(start.entry, plans, pool), strict=True):
            archive.add(start.entry, [entry for entry in found if entry.cost < LOST_LIFE_COST])
            archive.keep_best(found)
            if found and found[-1].state and found[-1].useful_steps > steps // _HELD_GROWTH:
                paying[action] = found[-1].score
        actions, steps = sorted(paying, key=paying.__getitem__)[-2:], _HELD_GROWTH * steps
    pool.configure(config)
