"""An episode rule that follows the agent along the demo's route, towards a near goal."""

from typing import Any, cast

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.episode_rule import EpisodeRule
from montezuma_backward.curriculum.route import Route
from montezuma_backward.curriculum.visited import VisitedStates
from montezuma_backward.envs.episodes import EndReason
from montezuma_backward.envs.replay import Branchable, Reset
from montezuma_backward.envs.simulator import Env

_RESPAWN_FRAMES = 600  # a new life is looked for this far along the route, and as far back
# Off the route, a step away from a waypoint costs more than a step along it gains, so that the
# straight way through a wall is no short cut.
_OFF_ROUTE_COST, _MAX_OFF_ROUTE_STEPS = 1.5, 16


class RouteRule(EpisodeRule):
    """`frame` is the furthest waypoint matched with the gains that are needed there.

    An episode's gains are the sum of its positive rewards, and of those that it could leave out.
    Its progress is the change of a potential: its waypoint's number, less a cost off the route.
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
        delay = max(int(random.integers(config.delay_frames)) + 1, self.replay.frames_per_step)
        later, frames = self._stand_still(delay, info["lives"])
        if later:
            self._start_from(self._waypoint, int(self._route.frames[self._waypoint]))
            self._idle_frames = 0
        observation, info = self._game.resume(later) if later else self._place(frame, exact)
        return observation, info | {"frames": info["frames"] + frames}

    def _stand_still(self, longest: int, lives: int) -> tuple[Any, int]:
        """A snapshot that much later, unless the player left the route; and the frames spent."""
        # Delays of whole steps would keep every start in step with the demo, which no-ops are not.
        remainder, scored = self._game.idle_remainder(longest)
        if scored:
            return None, remainder
        frames, gains = remainder, self._gains
        while frames < longest:
            observation, reward, game_over, _, info = self.env.step(self._game.noop_action)
            frames += info["frames"]
            self.step(observation, float(reward), info["frames"])
            lost = game_over or info["lives"] < lives or self._has_failed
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
        if visited:
            visited.from_power_on = state.from_power_on if state else not frame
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
        self._stray_frames, self._potential = 0, float(waypoint)
        self._gains = max(self._gains, float(self._route.gains[waypoint]))
        self._goal = waypoint + self._route.config.goal_frames // self.replay.frames_per_step
        self.success = self._is_penalised = False

    def _is_open(self, among: slice) -> np.ndarray:
        """For which of those waypoints the episode has the gains that are needed."""
        route, at = self._route, self._furthest
        credit = self._gains - route.gains[at] + self.config.allowed_deficit
        return np.asarray(route.needed[among] - route.needed[at] <= credit)

    def _find(self, observation: np.ndarray, among: slice) -> int | None:
        """The furthest of those waypoints that the game is at."""
        found = self._route.matcher.matches(self.env, observation, self._route.steps[among])
        found &= self._is_open(among)
        return among.start + int(np.flatnonzero(found)[-1]) if found.any() else None

    def _follow_off_route(self, among: slice) -> None:
        """Keep up with a player beside the route, so that a dodge can rejoin it further on."""
        distances = self._route.matcher.distances(self.env, self._route.steps[among])
        near = np.flatnonzero(self._is_open(among) & (distances <= _MAX_OFF_ROUTE_STEPS))
        if near.size:
            potentials = among.start + near - _OFF_ROUTE_COST * distances[near]
            self._waypoint = among.start + int(near[potentials.argmax()])
            self._potential = float(potentials.max())

    def _find_after_respawn(self, observation: np.ndarray) -> None:
        """Go on from wherever the game has put the player. That earns and costs nothing."""
        reach = _RESPAWN_FRAMES // self.replay.frames_per_step
        among = slice(max(self._waypoint - reach, 0), self._waypoint + reach + 1)
        if (found := self._find(observation, among)) is not None:
            self._start_from(found, int(self._route.frames[found]))

    def _advance_to(self, waypoint: int) -> None:
        self._furthest, self._idle_frames, self._respawning = waypoint, 0, False
        self.frame = int(self._route.frames[waypoint])
        self._gains = max(self._gains, float(self._route.gains[waypoint]))
        if self._visited:
            self._visited.visit(waypoint, self.score, self._gains)

    def step(self, observation: np.ndarray, reward: float, frames: int) -> float:
        route, potential = self._route, self._potential
        self.score += reward
        self._gains += max(reward, 0.0)
        self._idle_frames += frames
        # Going back counts as negative progress. But a route often turns round at a reward, so
        # waypoints before the last reward are no longer matched.
        behind = min(self._waypoint, self._furthest)
        if reward > 0:
            self._earliest = behind
        first = max(behind - route.lookahead, self._earliest)
        among = slice(first, route.furthest[self._waypoint] + 1)
        if (found := self._find(observation, among)) is not None:
            self._waypoint, self._potential, self._stray_frames = found, found, 0
            if found > self._furthest:
                self._advance_to(found)
            elif reward > 0:  # a bonus may take longer to count out than the demo's
                self._idle_frames = 0
        elif self._respawning:
            self._find_after_respawn(observation)
            potential = self._potential
        else:
            self._stray_frames += frames
            self._follow_off_route(among)
        # A worse penalty than the demo's may mark a loss that no waypoint shows, such as a theft.
        if route.config.fail_at_penalty and reward < route.worst_penalties[self._waypoint]:
            self._is_penalised = True
        has_all = self._gains + self.config.allowed_deficit >= route.total_gains
        is_at_end = self._furthest == len(route.steps) - 1
        self.success = (reward > 0 and (has_all or is_at_end)) or self._furthest >= self._goal
        return min(self._potential - potential, route.lookahead)

    @property
    def _has_failed(self) -> bool:
        limit = self._route.config.stray_frames
        return self._is_penalised or (limit is not None and self._stray_frames > limit)

    def end_reason(self) -> EndReason | None:
        if self.success:
            return "goal"
        late = self._idle_frames > self._route.patience[self._furthest]
        return "fell_behind" if late or self._has_failed else None
