"""Keep the agent's own states along a route."""

from collections import deque
from typing import Any, NamedTuple

from montezuma_backward.envs.replay import Branchable

_SPACING = 8  # waypoints for each visited state that is kept
_SURVIVAL = 16  # a state from which the agent did not get this many further may be a fatal one


class VisitedState(NamedTuple):
    waypoint: int
    score: float
    gains: float
    snapshot: Any
    from_power_on: bool  # whether the agent played all the way here, in one episode or several


class VisitedStates:
    """The agent's own recent states along the route, to start later episodes from.

    A whole episode reaches a place at another time than the demo, with enemies elsewhere and
    another score. A state that descends from one of the demo's is much like it, so it never
    replaces one that descends from power-on.
    """

    def __init__(self, env: Branchable) -> None:
        self._env = env
        self._kept: dict[int, VisitedState] = {}
        self._pending: deque[VisitedState] = deque()
        self._last_slot = 0
        self.from_power_on = False  # of the episode under way

    def begin(self, waypoint: int) -> None:
        self._pending.clear()
        self._last_slot = waypoint // _SPACING

    def visit(self, waypoint: int, score: float, gains: float) -> None:
        """Call when the episode has just got further than before."""
        while self._pending and self._pending[0].waypoint + _SURVIVAL <= waypoint:
            state = self._pending.popleft()
            known = self.near(state.waypoint)
            if state.from_power_on or not (known and known.from_power_on):
                self._kept[state.waypoint // _SPACING] = state
        if waypoint // _SPACING > self._last_slot:
            self._last_slot = waypoint // _SPACING
            snapshot = self._env.snapshot()
            self._pending.append(VisitedState(waypoint, score, gains, snapshot, self.from_power_on))

    def near(self, waypoint: int) -> VisitedState | None:
        return self._kept.get(waypoint // _SPACING)
