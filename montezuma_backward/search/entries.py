"""An archive entry: a cell, the trajectory that reached it, and the state that it ends in."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate, pairwise

from montezuma_backward.search.rollouts import RolloutResult, RolloutTask

# A change of action is a moment at which an agent can go wrong: worth this many steps.
CHANGE_COST = 2
LOST_LIFE_COST = 100_000
_STALE_SELECTIONS = 12


@dataclass(frozen=True, slots=True, eq=False)
class Trajectory:
    """A linked list of its parts, so that trajectories that begin alike share memory."""

    earlier: "Trajectory | None"
    actions: bytes  # of this part alone

    def chain(self) -> Iterator["Trajectory"]:
        """This part, then each earlier one."""
        trajectory: Trajectory | None = self
        while trajectory:
            yield trajectory
            trajectory = trajectory.earlier

    def actions_from_start(self) -> bytes:
        return b"".join([trajectory.actions for trajectory in self.chain()][::-1])


class Safety(IntEnum):
    DOUBTFUL = 0  # a loss soon followed, and no play from here has avoided one
    UNTESTED = 1
    SAFE = 2


@dataclass(slots=True, eq=False)
class Entry:
    cell: bytes
    state: bytes
    trajectory: Trajectory
    score: float
    cost: int = 0
    safety: Safety = Safety.SAFE
    steps: int = 0
    useful_steps: int = 0  # up to its last gain in score or stage
    times_selected: int = 0

    @property
    def stage(self) -> int:
        return self.cell[0]

    @property
    def rank_in_cell(self) -> tuple[bool, float, int]:
        """Of two entries for one cell, that with more is the better."""
        return self.safety > Safety.DOUBTFUL, self.score, -self.cost

    @property
    def finishes_race(self) -> bool:
        """The game is over, and time has cost points. Any finish then beats a score on the way."""
        return not self.state and self.score <= -self.steps < 0

    @property
    def rank_overall(self) -> tuple[int, bool, float, bool, int]:
        """Of any two entries, that with more makes the better demo."""
        return self.stage, self.finishes_race, self.score, self.safety > Safety.DOUBTFUL, -self.cost

    def is_replaced_by(self, other: "Entry") -> bool:
        """An entry that was tried often may arrive at a bad time, so then a longer one will do."""
        if self.times_selected >= _STALE_SELECTIONS:
            return other.rank_in_cell[:2] >= self.rank_in_cell[:2]
        return other.rank_in_cell > self.rank_in_cell

    def task(self, actions: bytes, min_steps: int | None = None) -> RolloutTask:
        return RolloutTask(self.state, self.cell, actions, min_steps or len(actions))

    def children(self, actions: bytes, result: RolloutResult) -> list["Entry"]:
        """The entries that a rollout from here found. Also notes what it showed of this one."""
        self.times_selected += 1
        if not result.start_in_danger:
            self.safety = Safety.SAFE
        elif self.safety == Safety.UNTESTED:
            self.safety = Safety.DOUBTFUL
        pairs = pairwise((self.trajectory.actions[-1:] or actions[:1]) + actions[: result.steps])
        costs = list(accumulate(1 + CHANGE_COST * (old != new) for old, new in pairs))
        found, last = [], self
        for visit in result.visits:
            score, steps = self.score + visit.reward, self.steps + visit.steps
            gained = score > last.score or visit.cell[0] > last.stage
            last = Entry(
                visit.cell,
                visit.state,
                Trajectory(self.trajectory, actions[: visit.steps]),
                score,
                self.cost + costs[visit.steps - 1] + LOST_LIFE_COST * visit.lives_lost,
                Safety.DOUBTFUL if visit.in_danger else Safety.UNTESTED,
                steps,
                steps if gained else last.useful_steps,
            )
            if last.finishes_race and not last.useful_steps:
                last.useful_steps = steps
            found.append(last)
        return found

    def useful_actions(self) -> bytes:
        return self.trajectory.actions_from_start()[: self.useful_steps]
