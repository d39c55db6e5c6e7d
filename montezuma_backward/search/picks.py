"""Choose the ways that become demos."""

from montezuma_backward.search.archive import Archive, trails_of
from montezuma_backward.search.ways import Trail, Way

_MAX_SHARED = 0.9


def best_ways(archive: Archive, count: int) -> list[Way]:
    """The best way, then the best that has a tenth of its steps to itself, and so on."""
    candidates = [way for way in (archive.best, *archive.ways) if way.useful_steps]
    chosen: list[Way] = []
    while candidates and len(chosen) < count:
        chosen.append(max(candidates, key=lambda way: way.achievement))
        taken = set(chosen[-1].trail.chain())
        shared: dict[Trail | None, int] = {None: 0}
        for trail in trails_of(candidates):
            shared[trail] = shared[trail.earlier] + len(trail.actions) * (trail in taken)
        candidates = [w for w in candidates if shared[w.trail] < _MAX_SHARED * w.useful_steps]
    return chosen
