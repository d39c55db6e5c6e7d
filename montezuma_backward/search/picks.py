"""Choose the ways that become demos."""

import math

from montezuma_backward.search.archive import Archive
from montezuma_backward.search.ways import Way

_MAX_SHARED = 0.9


def best_ways(archive: Archive, count: int) -> list[Way]:
    """The best way, then the best that has a tenth of its steps to itself, and so on."""
    chosen: dict[bytes, Way] = {}
    tried = set()  # most ways differ only after their last reward
    for way in sorted((archive.best, *archive.ways), key=lambda w: w.achievement, reverse=True):
        if len(chosen) < count and way.useful_steps and (way.score, way.useful_steps) not in tried:
            tried.add((way.score, way.useful_steps))
            actions = way.useful_actions()
            opening = actions[: math.ceil(_MAX_SHARED * len(actions))]
            if not any(other.startswith(opening) for other in chosen):
                chosen[actions] = way
    return list(chosen.values())
