"""A way to a cell: its actions from the search's start, and the state that they end in."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate, pairwise

from montezuma_backward.search.scout import Errand, Report

# A change of action is a moment at which an agent can go wrong: worth this many steps.
CHANGE_COST = 2
LOST_LIFE_COST = 100_000
_WORN_RETURNS = 12


@dataclass(frozen=True, slots=True, eq=False)
class Trail:
    """Ways that begin alike share their earlier trails."""

    earlier: "Trail | None"
    actions: bytes

    def chain(self) -> Iterator["Trail"]:
        """This trail, then each earlier one."""
        trail: Trail | None = self
        while trail:
            yield trail
            trail = trail.earlier

    def all_actions(self) -> bytes:
        return b"".join([trail.actions for trail in self.chain()][::-1])


class Safety(IntEnum):
    DOUBTFUL = 0  # a loss soon followed, and no play from here has avoided one
    UNTESTED = 1
    SAFE = 2


@dataclass(slots=True, eq=False)
class Way:
    cell: bytes
    state: bytes
    trail: Trail
    score: float
    cost: int = 0
    safety: Safety = Safety.SAFE
    steps: int = 0
    useful_steps: int = 0  # up to its last gain in score or stage
    returns: int = 0

    @property
    def stage(self) -> int:
        return self.cell[0]

    @property
    def merit(self) -> tuple[bool, float, int]:
        """Of two ways to one cell, that with more is the better."""
        return self.safety > Safety.DOUBTFUL, self.score, -self.cost

    @property
    def achievement(self) -> tuple[int, float, bool, int]:
        """Of two ways to anywhere, that with more makes the better demo."""
        return self.stage, self.score, self.safety > Safety.DOUBTFUL, -self.cost

    def yields_to(self, other: "Way") -> bool:
        """A way that was tried often may arrive at a bad time, so then a longer one will do."""
        if self.returns >= _WORN_RETURNS:
            return other.merit[:2] >= self.merit[:2]
        return other.merit > self.merit

    def errand(self, actions: bytes, min_steps: int | None = None) -> Errand:
        return Errand(self.state, self.cell, actions, min_steps or len(actions))

    def onward(self, actions: bytes, report: Report) -> list["Way"]:
        """The ways that an errand from here found. Also notes what it showed of this one."""
        self.returns += 1
        if not report.start_in_danger:
            self.safety = Safety.SAFE
        elif self.safety == Safety.UNTESTED:
            self.safety = Safety.DOUBTFUL
        pairs = pairwise((self.trail.actions[-1:] or actions[:1]) + actions[: report.steps])
        costs = list(accumulate(1 + CHANGE_COST * (old != new) for old, new in pairs))
        found, last = [], self
        for find in report.finds:
            score, steps = self.score + find.reward, self.steps + find.steps
            gained = score > last.score or find.cell[0] > last.stage
            last = Way(
                find.cell,
                find.state,
                Trail(self.trail, actions[: find.steps]),
                score,
                self.cost + costs[find.steps - 1] + LOST_LIFE_COST * find.lives_lost,
                Safety.DOUBTFUL if find.in_danger else Safety.UNTESTED,
                steps,
                steps if gained else last.useful_steps,
            )
            found.append(last)
        return found

    def useful_actions(self) -> bytes:
        return self.trail.all_actions()[: self.useful_steps]
