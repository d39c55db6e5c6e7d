"""Search for the quickest way from each count of a pace byte to the next, to the game's end.

Some games pay too late for the score to guide a search. But the quickest way to end a turn of
Bowling is a strike, and the quickest way to the next gate passed is to miss none.
"""

from collections.abc import Callable
from typing import NamedTuple

from montezuma_backward.search.entries import Entry
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import RandomPolicy

_BEAM = 4
_FIRST_STEPS, _MAX_STEPS = 64, 2048
_SLACK = 1.3  # a rollout lasts this many times as long as the leg to beat
_FRESH_SHARE, _MAX_EDIT_STEPS = 0.4, 12


class Arrival(NamedTuple):
    entry: Entry
    origin: Entry
    leg: bytes  # the actions between the two


def _ranked(arrivals: list[Arrival]) -> list[Arrival]:
    """Only those about as quick as the quickest, by score: nine pins are near to a strike."""
    if not arrivals:
        return []
    first = min(arrivals, key=lambda arrival: arrival.entry.steps)
    limit = first.entry.steps + (_SLACK - 1) * len(first.leg)
    quick = (arrival for arrival in arrivals if arrival.entry.steps <= limit)
    return sorted(quick, key=lambda arrival: (-arrival.entry.score, arrival.entry.cost))


class Sprinter:
    """The pool's cells must have the pace byte as their one area."""

    def __init__(
        self, pool: RolloutPool, policy: RandomPolicy, go_on: Callable[[], bool], waits: bool
    ) -> None:
        self._pool, self._policy, self._go_on, self._waits = pool, policy, go_on, waits
        self._legs: dict[int, bytes] = {}  # by number, the quickest of the last pass

    def play(self, start: Entry, rounds: int) -> Entry | None:
        """One pass, with that many rounds of rollouts for each leg. None if it did not finish."""
        beam, number = [start], 0
        while arrivals := self._leg(beam, number, rounds):
            if not arrivals[0].entry.state:
                finishes = (arrival.entry for arrival in arrivals if not arrival.entry.state)
                return max(finishes, key=lambda entry: entry.rank_overall)
            self._legs[number], number = arrivals[0].leg, number + 1
            cells = {a.entry.cell: a.entry for a in reversed(arrivals) if a.entry.state}
            beam = [a.entry for a in arrivals if cells.get(a.entry.cell) is a.entry][:_BEAM]
        return None

    def _leg(self, beam: list[Entry], number: int, rounds: int) -> list[Arrival]:
        """The arrivals at the next count, best first."""
        legs = self._legs
        # Turns are often alike, so what was quick before is tried again.
        known = [legs[at] for at in (number, number - 1) if at in legs]
        known += sorted(legs.values(), key=len)[:1]
        steps = round(_SLACK * max(map(len, known), default=_FIRST_STEPS))
        arrivals: list[Arrival] = []
        while rounds and steps <= _MAX_STEPS:
            if not self._go_on():
                return []
            tries = [(beam[0], leg) for leg in known]
            tries += [(arrival.origin, arrival.leg) for arrival in arrivals[:_BEAM]]
            arrivals = _ranked(arrivals + self._round(beam, tries, steps, not arrivals))
            rounds -= bool(arrivals)
            steps = round(_SLACK * min(len(a.leg) for a in arrivals)) if arrivals else 2 * steps
        return arrivals

    def _round(
        self, beam: list[Entry], tries: list[tuple[Entry, bytes]], steps: int, is_first: bool
    ) -> list[Arrival]:
        random, plans = self._policy.random, tries.copy() if is_first else []
        while len(plans) < self._pool.round_size:
            if tries and random.random() >= _FRESH_SHARE:
                origin, leg = tries[random.integers(len(tries))]
                plans.append((origin, self._edited(leg)))
            else:
                plans.append((beam[random.integers(len(beam))], b""))
        plans = [(at, (plan + self._policy.actions(steps, plan))[:steps]) for at, plan in plans]
        arrivals = []
        for (origin, _), passed in zip(plans, self._pool.play(plans), strict=True):
            for entry in passed:
                if entry.cell[:2] != origin.cell[:2] or not entry.state:
                    arrivals.append(Arrival(entry, origin, entry.trajectory.actions))
                    break
        return arrivals

    def _edited(self, leg: bytes) -> bytes:
        """After a wait, or with a few steps replaced by a few of one action."""
        # What worked at one count may need the same phase of the game's clock at this one.
        if self._waits and (wait := self._policy.wait()):
            return wait + leg
        random = self._policy.random
        at, (cut, added) = random.integers(len(leg)), random.integers(_MAX_EDIT_STEPS, size=2)
        return leg[:at] + self._policy.actions(1, b"") * int(added) + leg[at + cut :]
