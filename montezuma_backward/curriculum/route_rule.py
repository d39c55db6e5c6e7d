"""An episode rule that follows the agent along the demo's route, towards a near goal."""

from collections import deque
from typing import Any, NamedTuple, cast

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.episode_rule import EpisodeRule
from montezuma_backward.curriculum.route import Route
from montezuma_backward.envs.episodes import EndReason
from montezuma_backward.envs.replay import Branchable, Reset
from montezuma_backward.envs.simulator import Env

_RESPAWN_FRAMES = 600  # a new life is looked for this far along the route, and as far back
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


class RouteRule(EpisodeRule):
    """`frame` is the furthest waypoint matched with at least the gains that the demo had there.

    An episode's gains are the sum of its positive rewards.
    """

    def __init__(self, route: Route, env: Env, config: CurriculumConfig) -> None:
        super().__init__(env, route.replay, config)
        self._route, self._game = route, cast("Branchable", env)
        self._visited = VisitedStates(self._game) if route.config.own_start_share else None
        self.start_frames = route.frames

    def frames_to_imitate(self, wait_frames: int) -> np.ndarray:
        return self._route.frames_with_loops(wait_frames)

    def reached_frame(self) -> int | None:
        return self.frame

    def begin(self, frame: int, exact: bool) -> Reset:
        observation, info = self._place(frame, exact)
        config, random = self._route.config, self.env.np_random
        if exact or not frame or not config.delay_share or random.random() >= config.delay_share:
            return observation, info
        delay = int(random.integers(config.delay_frames)) + 1
        later, frames = self._stand_still(delay, info["lives"])
        if later:
            self._start_from(self._waypoint, int(self._route.frames[self._waypoint]))
            self._idle_frames = 0
        observation, info = self._game.resume(later) if later else self._place(frame, exact)
        return observation, info | {"frames": info["frames"] + frames}

    def _stand_still(self, longest: int, lives: int) -> tuple[Any, int]:
        """A snapshot that much later, unless the player left the route; and the frames spent."""
        frames, gains = 0, self._gains
        while frames < longest:
            observation, reward, game_over, _, info = self.env.step(self._game.noop_action)
            frames += info["frames"]
            self.step(observation, float(reward), info["frames"])
            lost = game_over or info["lives"] < lives or self._has_strayed
            if lost or self.success or self._gains > gains:
                return None, frames
        return None if self._stray_frames else self._game.snapshot(), frames

    def _place(self, frame: int, exact: bool) -> Reset:
        route, visited = self._route, self._visited
        waypoint, state = route.waypoint_at(frame), None
        if visited and not exact and self.env.np_random.random() < route.config.own_start_share:
            state = visited.near(waypoint)
        if state:
            first = self._game.resume(state.snapshot)
            waypoint, self.score, self._gains = state.waypoint, state.score, state.gains
            frame = int(route.frames[waypoint])
        else:
            first = self.replay.place(self.env, frame)
            self.score = float(self.trace.scores[frame])
            self._gains = route.total_gains - self.trace.gains_left(frame)
        self._start_from(waypoint, frame)
        self._idle_frames, self._respawning = 0, False
        if not frame:
            self._goal = len(route.steps)
        return first

    def begin_next_life(self) -> Reset | None:
        """The demo never shows what follows a death: a new place, and often an enemy fewer."""
        config = self._route.config
        if not config.next_life_share or self.env.np_random.random() >= config.next_life_share:
            return None
        self._start_from(self._furthest, self.frame)
        self._idle_frames, self._respawning = -config.patience_frames, True  # dying takes time
        return self._game.resume(self._game.snapshot())

    def _start_from(self, waypoint: int, frame: int) -> None:
        if self._visited:
            self._visited.begin(waypoint)
        self.start_frame = self.frame = frame
        self._waypoint = self._furthest = self._earliest = waypoint
        self._stray_frames = 0
        self._goal = waypoint + self._route.config.goal_frames // self.replay.frames_per_step
        self.success = False

    def _find(self, observation: np.ndarray, first: int, last: int) -> int | None:
        """The furthest of those waypoints that the game is at."""
        route, among = self._route, slice(first, last + 1)
        found = route.matcher.matches(self.env, observation, route.steps[among])
        found &= route.gains[among] <= self._gains + self.config.allowed_deficit
        return first + int(np.flatnonzero(found)[-1]) if found.any() else None

    def _find_after_respawn(self, observation: np.ndarray) -> None:
        """Go on from wherever the game has put the player. That earns and costs nothing."""
        reach = _RESPAWN_FRAMES // self.replay.frames_per_step
        found = self._find(observation, max(self._waypoint - reach, 0), self._waypoint + reach)
        if found is not None:
            self._start_from(found, int(self._route.frames[found]))

    def step(self, observation: np.ndarray, reward: float, frames: int) -> float:
        route = self._route
        self.score += reward
        self._gains += max(reward, 0.0)
        self._idle_frames += frames
        before = self._waypoint
        # Going back counts as negative progress. But a route often turns round at a reward, so
        # waypoints before the last reward are no longer matched.
        if reward > 0:
            self._earliest = before
        first = max(before - route.lookahead, self._earliest)
        found = self._find(observation, first, route.furthest[before])
        if found is not None:
            self._waypoint, self._stray_frames = found, 0
        elif self._respawning:
            self._find_after_respawn(observation)
            before = self._waypoint
        else:
            self._stray_frames += frames
        if self._waypoint > self._furthest:
            self._furthest, self._idle_frames, self._respawning = self._waypoint, 0, False
            self.frame = int(route.frames[self._waypoint])
            if self._visited:
                self._visited.visit(self._waypoint, self.score, self._gains)
        has_all = reward > 0 and self._gains + self.config.allowed_deficit >= route.total_gains
        self.success = has_all or self._furthest >= self._goal
        return min(self._waypoint - before, route.lookahead)

    @property
    def _has_strayed(self) -> bool:
        limit = self._route.config.stray_frames
        return limit is not None and self._stray_frames > limit

    def end_reason(self) -> EndReason | None:
        if self.success:
            return "goal"
        late = self._idle_frames > self._route.patience[self._furthest]
        return "fell_behind" if late or self._has_strayed else None
