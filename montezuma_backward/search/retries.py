"""Try again where a rollout won a reward but paid for it with a life."""

from collections.abc import Sequence
from typing import NamedTuple

from montezuma_backward.search.archive import Archive
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.rollouts import RolloutResult

_MISSES_PER_ROLLOUT, _RETRIES = 1 / 8, 6
_STEPS_BACK, _STEPS_ON = (3, 12), 16


class Attempt(NamedTuple):
    start: Entry
    plan: bytes
    min_steps: int


def after_near_misses(
    played: Sequence[tuple[Attempt, RolloutResult]], archive: Archive, policy: RandomPolicy
) -> list[Attempt]:
    """Each keeps a rollout's actions up to shortly before its death, and then plays at random.

    No cell shows that a fuse is lit, so without this, lighting it and running are one lucky draw.
    """
    misses = [
        (attempt, miss.steps)
        for attempt, result in played
        if (miss := result.near_miss)
        and archive.is_gain(miss.cell, attempt.start.score + miss.reward)
    ]
    retries = []
    for (start, plan, _), lost_at in misses[: int(_MISSES_PER_ROLLOUT * len(played))] * _RETRIES:
        kept = plan[: max(lost_at - int(policy.random.integers(*_STEPS_BACK)), 0)]
        retries.append(Attempt(start, kept + policy.actions(len(plan), b""), len(kept) + _STEPS_ON))
    return retries
