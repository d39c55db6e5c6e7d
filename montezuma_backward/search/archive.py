"""The best known trajectory to every cell, within a limit of memory."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from montezuma_backward.search.cells import Cells
from montezuma_backward.search.entries import Entry, Safety, Trajectory
from montezuma_backward.search.selection import selection_probabilities, visit_weights

# What Python spends around the bytes themselves, rounded up.
_CELL_BYTES, _TRAJECTORY_BYTES = 650, 100
_RETURN_VISITS = 0.125  # what a return to a cell counts for


def _entry_bytes(entry: Entry) -> int:
    return _CELL_BYTES + 2 * len(entry.cell) + len(entry.state)


def trajectories_of(entries: Iterable[Entry]) -> dict[Trajectory, int]:
    """Every trajectory that the entries use, numbered so that none comes before its earlier one."""
    numbers: dict[Trajectory, int] = {}
    for entry in entries:
        new = []
        for trajectory in entry.trajectory.chain():
            if trajectory in numbers:
                break
            new.append(trajectory)
        for trajectory in reversed(new):
            numbers[trajectory] = len(numbers)
    return numbers


class Archive:
    """A cell holds its best entry and up to `runners_up` others, each with a score of its own.

    The highest score can be a dead end: its key is spent, or its time is nearly up.
    """

    def __init__(self, start: Entry, cells: Cells, score_share: float, max_bytes: int) -> None:
        self.best, self._runners_up = start, 0
        self._cells, self._score_share, self._max_bytes = cells, score_share, max_bytes
        self.refill([start], [0], [0])

    def refill(
        self, entries: Iterable[Entry], visits: Iterable[float], recent: Iterable[float]
    ) -> None:
        """Hold these entries, with their counts, and no others."""
        self.entries: list[Entry] = []
        self._rows: dict[bytes, list[int]] = {}
        self._area_numbers: dict[bytes, int] = {}
        self._stages, self._areas, self._scores = array("q"), array("q"), array("d")
        self._items, self._leads = array("q"), array("b")
        for entry in entries:
            self._append(entry)
        self.visits, self.recent_visits = array("d", visits), array("d", recent)
        self.bytes = self._count_bytes()

    def regroup(self, cells: Cells, runners_up: int = 0) -> None:
        """Call when the entries have new cells. Those that now share one are merged."""
        self._cells, self._runners_up, groups = cells, runners_up, defaultdict(list)
        for row, entry in enumerate(self.entries):
            groups[entry.cell].append(row)
        entries, visits, recent = [], [], []
        for rows in groups.values():
            by_score = defaultdict(list)
            for row in sorted(rows, key=self._rank, reverse=True):
                by_score[self._scores[row]].append(row)
            leads = [row for row in rows if self._leads[row]] or rows[:1]
            for same in list(by_score.values())[: 1 + self._runners_up]:
                entries.append(self.entries[same[0]])
                visits.append(sum(self.visits[row] for row in leads))
                recent.append(min(self.recent_visits[row] for row in same))
        self.refill(entries, visits, recent)
        # The best entry may have no state to read a cell from. Found stages follow the score.
        stage = max((entry.stage for entry in entries if entry.score <= self.best.score), default=0)
        self.best.cell = bytes([stage]) + self.best.cell[1:]
        self.keep_best(entries)

    @property
    def cell_count(self) -> int:
        return len(self._rows)

    def _rank(self, row: int) -> tuple[bool, float, int]:
        return self.entries[row].rank_in_cell

    def _rival(self, rows: list[int], score: float) -> int:
        """Of a cell's rows, that with this score, or else the worst."""
        return min(rows, key=lambda row: (self._scores[row] != score, self._rank(row)))

    def _mark_lead(self, rows: list[int]) -> None:
        lead = max(rows, key=self._rank)
        for row in rows:
            self._leads[row] = row == lead

    def _append(self, entry: Entry) -> None:
        rows = self._rows.setdefault(entry.cell, [])
        rows.append(len(self.entries))
        self.entries.append(entry)
        self._leads.append(True)
        self._mark_lead(rows)
        area = entry.cell[: self._cells.area_bytes]
        self._areas.append(self._area_numbers.setdefault(area, len(self._area_numbers)))
        self._items.append(self._cells.items(entry.cell))
        self._stages.append(entry.stage)
        self._scores.append(entry.score)

    def _count_bytes(self) -> int:
        trajectories = trajectories_of([*self.entries, self.best])
        trajectory_bytes = sum(
            _TRAJECTORY_BYTES + len(trajectory.actions) for trajectory in trajectories
        )
        return trajectory_bytes + sum(map(_entry_bytes, self.entries))

    def keep_best(self, found: list[Entry]) -> None:
        self.best = max([self.best, *found], key=attrgetter("rank_overall"))

    def add(self, start: Entry, found: list[Entry]) -> None:
        """Count a rollout from `start`, and keep what is new or better."""
        self.keep_best(found)
        for entry in found:
            if entry.state:
                self._offer(entry)
        # The frontier is where other rollouts seldom arrive alive, however often it is tried.
        arrivals = {entry.cell: entry for entry in found if entry.safety > Safety.DOUBTFUL}
        for cell, entry in (arrivals | {start.cell: start}).items():
            if rows := self._rows.get(cell):
                count = _RETURN_VISITS if entry is start else 1.0
                self.recent_visits[self._rival(rows, entry.score)] += count
                for row in rows:
                    self.visits[row] += count

    def is_gain(self, cell: bytes, score: float) -> bool:
        """Whether that is more than the cell has so far."""
        return all(self._scores[row] < score for row in self._rows.get(cell, []))

    def _has_room(self, rows: list[int], entry: Entry) -> bool:
        is_alike = any(self._scores[row] == entry.score for row in rows)
        return len(rows) <= self._runners_up and not is_alike and entry.safety > Safety.DOUBTFUL

    def _offer(self, entry: Entry) -> None:
        rows = self._rows.get(entry.cell)
        if not rows or self._has_room(rows, entry):
            self.visits.append(self.visits[rows[0]] if rows else 0)
            self.recent_visits.append(0)
            self._append(entry)
        elif self.entries[row := self._rival(rows, entry.score)].is_replaced_by(entry):
            if entry.rank_in_cell[:2] > self.entries[row].rank_in_cell[:2]:
                self.recent_visits[row] = 0
            self.bytes -= _entry_bytes(self.entries[row])
            self.entries[row], self._scores[row] = entry, entry.score
            self._mark_lead(rows)
        else:
            return
        self.bytes += _entry_bytes(entry) + _TRAJECTORY_BYTES + len(entry.trajectory.actions)

    def _probabilities(self) -> np.ndarray:
        columns = (self._stages, self._scores, self._areas, self.visits, self.recent_visits)
        stages, scores, areas, visits, recent = map(np.array, columns)
        untested = np.fromiter(map(attrgetter("safety"), self.entries), int) == Safety.UNTESTED
        weights = visit_weights(stages, np.array(self._items), untested)
        leads = np.array(self._leads, bool)
        return selection_probabilities(
            stages, scores, areas, visits * weights, recent * weights, self._score_share, leads
        )

    def choose(self, count: int, random: np.random.Generator) -> list[Entry]:
        return [
            self.entries[row]
            for row in random.choice(len(self.entries), count, p=self._probabilities())
        ]

    def keep_to_limit(self) -> None:
        """Drop the cells least likely to be chosen. `bytes` is too high until it is recounted."""
        if self.bytes <= self._max_bytes:
            return
        self.bytes = self._count_bytes()
        while self.bytes > 0.8 * self._max_bytes and len(self.entries) > 1:
            kept = np.sort(
                np.argsort(self._probabilities(), kind="stable")[len(self.entries) // 8 + 1 :]
            )
            entries = [self.entries[row] for row in kept]
            self.refill(entries, np.array(self.visits)[kept], np.array(self.recent_visits)[kept])


_MAX_SHARED = 0.9


def best_entries(archive: Archive, count: int) -> list[Entry]:
    """The best entry, then the best that has a tenth of its steps to itself, and so on."""
    chosen: dict[bytes, Entry] = {}
    tried = set()  # most entries differ only after their last reward
    for entry in sorted(
        (archive.best, *archive.entries), key=lambda e: e.rank_overall, reverse=True
    ):
        if (
            len(chosen) < count
            and entry.useful_steps
            and (entry.score, entry.useful_steps) not in tried
        ):
            tried.add((entry.score, entry.useful_steps))
            actions = entry.useful_actions()
            opening = actions[: math.ceil(_MAX_SHARED * len(actions))]
            if not any(other.startswith(opening) for other in chosen):
                chosen[actions] = entry
    return list(chosen.values())
