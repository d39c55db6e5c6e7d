"""The best known way to every cell, within a limit of memory."""

from array import array
from collections.abc import Iterable

import numpy as np

from montezuma_backward.search.cells import Cells
from montezuma_backward.search.selection import chances, visit_worth
from montezuma_backward.search.ways import Safety, Trail, Way

# What Python spends around the bytes themselves, rounded up.
_CELL_BYTES, _TRAIL_BYTES = 650, 100
_RETURN_VISITS = 0.125  # what a return to a cell counts for


def _way_bytes(way: Way) -> int:
    return _CELL_BYTES + 2 * len(way.cell) + len(way.state)


def trails_of(ways: Iterable[Way]) -> dict[Trail, int]:
    """Every trail that the ways use, numbered so that none comes before its earlier one."""
    numbers: dict[Trail, int] = {}
    for way in ways:
        new = []
        for trail in way.trail.chain():
            if trail in numbers:
                break
            new.append(trail)
        for trail in reversed(new):
            numbers[trail] = len(numbers)
    return numbers


class Archive:
    def __init__(self, start: Way, cells: Cells, score_share: float, max_bytes: int) -> None:
        self.best = start
        self._cells, self._score_share, self._max_bytes = cells, score_share, max_bytes
        self.refill([start], [0], [0])

    def refill(self, ways: Iterable[Way], visits: Iterable[float], recent: Iterable[float]) -> None:
        """Hold these ways, with their counts, and no others."""
        self.ways: list[Way] = []
        self._rows: dict[bytes, int] = {}
        self._area_numbers: dict[bytes, int] = {}
        self._stages, self._areas, self._scores = array("q"), array("q"), array("d")
        self._treasures = array("q")
        for way in ways:
            self._append(way)
        self.visits, self.recent_visits = array("d", visits), array("d", recent)
        self.bytes = self._census()

    def _append(self, way: Way) -> None:
        self._rows[way.cell] = len(self.ways)
        self.ways.append(way)
        area = way.cell[: self._cells.area_bytes]
        self._areas.append(self._area_numbers.setdefault(area, len(self._area_numbers)))
        self._treasures.append(self._cells.treasures(way.cell))
        self._stages.append(way.stage)
        self._scores.append(way.score)

    def _census(self) -> int:
        trails = trails_of([*self.ways, self.best])
        trail_bytes = sum(_TRAIL_BYTES + len(trail.actions) for trail in trails)
        return trail_bytes + sum(map(_way_bytes, self.ways))

    def add(self, start: Way, found: list[Way]) -> None:
        """Count an errand from `start`, and keep what is new or better."""
        for way in found:
            if way.achievement > self.best.achievement:
                self.best = way
            if way.state:
                self._offer(way)
        # The frontier is where other rollouts seldom arrive alive, however often it is tried.
        arrivals = {way.cell: 1.0 for way in found if way.safety > Safety.DOUBTFUL}
        for cell, count in (arrivals | {start.cell: _RETURN_VISITS}).items():
            if (row := self._rows.get(cell)) is not None:
                self.visits[row] += count
                self.recent_visits[row] += count

    def _offer(self, way: Way) -> None:
        row = self._rows.get(way.cell)
        if row is None:
            self._append(way)
            self.visits.append(0)
            self.recent_visits.append(0)
        elif self.ways[row].yields_to(way):
            if way.merit[:2] > self.ways[row].merit[:2]:
                self.recent_visits[row] = 0
            self.bytes -= _way_bytes(self.ways[row])
            self.ways[row], self._scores[row] = way, way.score
        else:
            return
        self.bytes += _way_bytes(way) + _TRAIL_BYTES + len(way.trail.actions)

    def _chances(self) -> np.ndarray:
        columns = (self._stages, self._scores, self._areas, self.visits, self.recent_visits)
        stages, scores, areas, visits, recent = map(np.array, columns)
        untested = np.array([way.safety is Safety.UNTESTED for way in self.ways])
        worth = visit_worth(stages, np.array(self._treasures), untested)
        return chances(stages, scores, areas, visits * worth, recent * worth, self._score_share)

    def choose(self, count: int, random: np.random.Generator) -> list[Way]:
        return [self.ways[row] for row in random.choice(len(self.ways), count, p=self._chances())]

    def keep_to_limit(self) -> None:
        """Drop the cells least likely to be chosen. `bytes` overcounts trails until a census."""
        if self.bytes <= self._max_bytes:
            return
        self.bytes = self._census()
        while self.bytes > 0.8 * self._max_bytes and len(self.ways) > 1:
            kept = np.sort(np.argsort(self._chances(), kind="stable")[len(self.ways) // 8 + 1 :])
            ways = [self.ways[row] for row in kept]
            self.refill(ways, np.array(self.visits)[kept], np.array(self.recent_visits)[kept])
