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


class VisitedStates:
    """The agent's own recent states along the route, to start later episodes from.

    A whole episode reaches a place at another time than the demo, with enemies elsewhere.
    """

    def __init__(self, env: Branchable) -> None:
        self._env = env
        self._kept: dict[int, VisitedState] = {}
        self._pending: deque[VisitedState] = deque()
        self._last_slot = 0

    def begin(self, waypoint: int) -> None:
        self._pending.clear()
        self._last_slot = waypoint // _SPACING

    def visit(self, waypoint: int, score: float, gains: float) -> None:
        """Call when the episode has just got further than before."""
        while self._pending and self._pending[0].waypoint + _SURVIVAL <= waypoint:
            state = self._pending.popleft()
            self._kept[state.waypoint // _SPACING] = state
        if waypoint // _SPACING > self._last_slot:
            self._last_slot = waypoint // _SPACING
            self._pending.append(VisitedState(waypoint, score, gains, self._env.snapshot()))

    def near(self, waypoint: int) -> VisitedState | None:
        return self._kept.get(waypoint // _SPACING)
