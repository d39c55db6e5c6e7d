"""Search again along a found route, for a trajectory with no loops and fewer steps and changes.

A detour cannot just be cut out: enemies move with time, so all that follows must be found anew.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from montezuma_backward.curriculum.route import erase_loops
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import NOOP, RandomPolicy
from montezuma_backward.search.smooth import TracedStep

_ROLLOUT_STEPS, _MAX_ROLLOUT_STEPS = 14, 200
_WAYPOINTS_PER_ROUND = 3
_STUCK_ROUNDS, _RETREAT_WAYPOINTS, _MAX_RETREATS = 10, 8, 5


def _doorway_cells(traced: Sequence[TracedStep], area: slice) -> set[bytes]:
    """The room can change a step before the position does. The two then name a place at the room's
    far exit, and the way across would pass for a loop.
    """
    return {
        step.cell
        for before, step, after in zip(traced, traced[1:], traced[2:], strict=False)
        if before.cell[area] != step.cell[area] and step.cell != after.cell
    }


class Waypoints:
    """The cells that a trajectory passes, with its loops left out.

    Scores count from the start of their stage, so that a bonus round may pay differently.
    """

    def __init__(
        self, traced: Sequence[TracedStep], time_bytes: int = 0, area_bytes: int = 1
    ) -> None:
        self._timeless, self._area = slice(-time_bytes or None), slice(area_bytes)
        passes: dict[tuple[bytes, float], list[int]] = {}
        stage_scores: dict[int, float] = {}
        keys, doorways = {}, _doorway_cells(traced, self._area)
        for step, (cell, score, _, is_kept) in enumerate(traced):
            has_gained = not step or score > traced[step - 1].score
            if is_kept and (has_gained or cell not in doorways):
                keys[step] = (cell[self._timeless], score - stage_scores.setdefault(cell[0], score))
                passes.setdefault(keys[step], []).append(step)
        self.passes: list[list[int]] = []  # for each waypoint, the steps at which it is passed
        self.gains: list[float] = []
        self._by_cell: dict[bytes, dict[float, int]] = {}
        self._by_score: dict[tuple[bytes, float], int] = {}
        for step in erase_loops(list(keys), lambda step: passes[keys[step]][-1]):
            cell, gain = keys[step]
            self._by_cell.setdefault(cell, {})[gain] = len(self.passes)
            self._by_score.setdefault((cell[self._area], gain), len(self.passes))
            self.passes.append(passes[cell, gain])
            self.gains.append(gain)

    def waypoint(self, cell: bytes, gain: float, just_gained: bool, after: int = 0) -> int | None:
        """A reward that the route also collects counts anywhere in the same area.

        A quicker play may earn a larger bonus, so on the way on from `after` more gain will do.
        """
        by_gain = self._by_cell.get(cell[self._timeless], {})
        if gain in by_gain:
            return by_gain[gain]
        if just_gained and (cell[self._area], gain) in self._by_score:
            return self._by_score[cell[self._area], gain]
        ahead = (at for needed, at in by_gain.items() if needed < gain and at >= after)
        return max(ahead, default=None)


class Arrival(NamedTuple):
    entry: Entry
    stage_score: float  # the score with which its stage began, less the rewards left out since
    left_out: float = 0.0  # in all stages


def shortened(
    start: Entry,
    actions: bytes,
    route: Waypoints,
    pool: RolloutPool,
    policy: RandomPolicy,
    give_up: Callable[[float], bool],
    spare: float = 0.0,
) -> Entry:
    """Sweep along the route, keeping the best arrival at each waypoint. Returns the furthest.

    `give_up` is asked each round, with the largest share of the route that has been done.
    Rewards that it cannot win again, such as a chance kill, are left out for up to `spare` points.
    """
    random = policy.random
    arrivals = {0: Arrival(start, start.score)}
    front = furthest = stuck = retreats = 0
    best = start

    def attempt(waypoint: int, steps: int) -> bytes:
        """Random play, or the original's from here: at once, or after a wait or random steps."""
        free = policy.actions(steps, arrivals[waypoint].entry.trajectory.actions)
        lead = int(random.integers(1, steps // 2))
        original = actions[random.choice(route.passes[waypoint]) :][:steps]
        choices = (free, free, free, original, NOOP * lead + original, free[:lead] + original)
        return (choices[random.integers(len(choices))] + free)[:steps]

    while front < len(route.passes) - 1:
        if retreats > _MAX_RETREATS or give_up(furthest / len(route.passes)):
            break
        missed = route.gains[front + 1] - route.gains[front]
        entry, stage_score, left_out = arrivals[front]
        if retreats and stuck > _STUCK_ROUNDS and 0 < missed <= spare - left_out:
            front, stuck = front + 1, 0
            arrivals[front] = Arrival(entry, stage_score - missed, left_out + missed)
        if stuck > _STUCK_ROUNDS * (1 + retreats):
            # The quickest arrivals may have spoilt something that cells do not show.
            kept = max(furthest - _RETREAT_WAYPOINTS * 2**retreats, 0)
            arrivals = {at: arrival for at, arrival in arrivals.items() if at <= kept}
            front, stuck, retreats = max(arrivals), 0, retreats + 1
        # The longer it is stuck, the further back the mistake may lie and the longer the wait.
        behind = sorted(at for at in arrivals if at <= front and arrivals[at].entry.state)
        chosen = random.choice(behind[-_WAYPOINTS_PER_ROUND - 1 - stuck // 2 :], pool.round_size)
        steps = min(_ROLLOUT_STEPS + 3 * stuck, _MAX_ROLLOUT_STEPS)
        origins = [(at, arrivals[at]) for at in chosen.tolist()]
        played = pool.play([(origin.entry, attempt(at, steps)) for at, origin in origins])
        for (after, (last, stage_score, left_out)), passed in zip(origins, played, strict=True):
            for entry in passed:
                if entry.stage != last.stage:
                    stage_score = entry.score
                just_gained = entry.useful_steps == entry.steps
                at = route.waypoint(entry.cell, entry.score - stage_score, just_gained, after)
                if at is not None and (
                    at not in arrivals or entry.rank_in_cell > arrivals[at].entry.rank_in_cell
                ):
                    arrivals[at] = Arrival(entry, stage_score, left_out)
                last = entry
        ahead = sorted(at for at in arrivals if at > front)[:_WAYPOINTS_PER_ROUND]
        front, stuck = (ahead[-1], 0) if ahead else (front, stuck + 1)
        if front > furthest:
            furthest, retreats, best = front, 0, arrivals[front].entry
    return best
