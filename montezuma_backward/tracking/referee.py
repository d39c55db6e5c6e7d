"""Judge an episode by its progress along the demo's route."""

from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.referee import Referee
from montezuma_backward.episodes import EndReason
from montezuma_backward.errors import UserError
from montezuma_backward.tracking.own_starts import OwnStarts
from montezuma_backward.tracking.route import Route

_RETURN_FRAMES = 600  # a new life is looked for this far along the route, and as far back
_NOOP = 0
_Saved = tuple[bytes, np.ndarray, int]


class RouteReferee(Referee):
    """`frame` is the furthest waypoint matched with at least the gains that the demo had there."""

    def __init__(self, route: Route, env: gym.Env[Any, Any], config: CurriculumConfig) -> None:
        if not isinstance(env, AtariSteps):
            raise UserError("Tracking needs an Atari environment with no other wrapper around it.")
        super().__init__(env, route.replay, config)
        self._route, self._game = route, env
        self._own = OwnStarts(env) if route.config.own_start_share else None
        self.start_frames = route.frames
        self.last_start = int(route.frames[-1])

    @property
    def reached_frame(self) -> int | None:
        return self.frame

    def begin(self, frame: int, exact: bool) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self._place(frame, exact)
        config, random = self._route.config, self._env.np_random
        if exact or not frame or not config.delay_share or random.random() >= config.delay_share:
            return observation, info
        delay = int(random.integers(config.delay_frames)) + 1
        later, frames = self._stand_still(delay, info["lives"])
        if later:
            self._set_out(self._waypoint, int(self._route.frames[self._waypoint]))
            self._idle_frames = 0
        observation, info = self._game.restore(*later) if later else self._place(frame, exact)
        return observation, info | {"frames": info["frames"] + frames}

    def _stand_still(self, longest: int, lives: int) -> tuple[_Saved | None, int]:
        """The game that much later, unless the player has left the route; and the frames spent."""
        frames, gains = 0, self._gains
        while frames < longest:
            observation, reward, game_over, _, info = self._game.step(_NOOP)
            frames += info["frames"]
            self.follow(observation, reward, info["frames"])
            lost = game_over or info["lives"] < lives or self._has_strayed
            if lost or self.success or self._gains > gains:
                return None, frames
        return None if self._stray_frames else self._game.save(), frames

    def _place(self, frame: int, exact: bool) -> tuple[np.ndarray, dict[str, Any]]:
        route, own = self._route, self._own
        waypoint, moment = route.waypoint_at(frame), None
        if own and not exact and self._env.np_random.random() < route.config.own_start_share:
            moment = own.near(waypoint)
        if own and moment:
            observation, info = own.place(moment)
            waypoint, self.score, self._gains = moment.waypoint, moment.score, moment.gains
            frame = int(route.frames[waypoint])
        else:
            observation, info = self.replay.place(self._env, frame)
            self.score = float(self.pace.scores[frame])
            self._gains = route.total_gains - self.pace.gains_left(frame)
        self._set_out(waypoint, frame)
        self._idle_frames, self._rejoining = 0, False
        if not frame:
            self._goal = len(route.steps)
        return observation, info

    def begin_next_life(self) -> tuple[np.ndarray, dict[str, Any]] | None:
        """The demo never shows what follows a death: a new place, and often an enemy fewer."""
        config = self._route.config
        if not config.next_life_share or self._env.np_random.random() >= config.next_life_share:
            return None
        self._set_out(self._furthest, self.frame)
        self._idle_frames, self._rejoining = -config.patience_frames, True  # dying takes time
        return self._game.restore(*self._game.save())

    def _set_out(self, waypoint: int, frame: int) -> None:
        if self._own:
            self._own.begin(waypoint)
        self.start_frame = self.frame = frame
        self._waypoint = self._furthest = self._floor = waypoint
        self._stray_frames = 0
        self._goal = waypoint + self._route.config.goal_frames // self.replay.frames_per_step
        self.success = False

    def _find(self, image: np.ndarray, first: int, last: int) -> int | None:
        """The furthest of those waypoints that the game is at."""
        route, among = self._route, slice(first, last + 1)
        found = route.marks.matches(self._game.emulator, image, route.steps[among])
        found &= route.gains[among] <= self._gains + self._config.allowed_deficit
        return first + int(np.flatnonzero(found)[-1]) if found.any() else None

    def _rejoin(self, image: np.ndarray) -> None:
        """Go on from wherever the game has put the player. That earns and costs nothing."""
        reach = _RETURN_FRAMES // self.replay.frames_per_step
        found = self._find(image, max(self._waypoint - reach, 0), self._waypoint + reach)
        if found is not None:
            self._set_out(found, int(self._route.frames[found]))

    def follow(self, observation: np.ndarray, reward: float, frames: int) -> float:
        route = self._route
        self.score += reward
        self._gains += max(reward, 0.0)
        self._idle_frames += frames
        before = self._waypoint
        if reward > 0:
            self._floor = before
        # Ground that is given up costs its reward, but the way back ends at the last gain.
        first = max(before - route.lookahead, self._floor)
        found = self._find(observation[-1], first, route.furthest[before])
        if found is not None:
            self._waypoint, self._stray_frames = found, 0
        elif self._rejoining:
            self._rejoin(observation[-1])
            before = self._waypoint
        else:
            self._stray_frames += frames
        if self._waypoint > self._furthest:
            self._furthest, self._idle_frames, self._rejoining = self._waypoint, 0, False
            self.frame = int(route.frames[self._waypoint])
            if self._own:
                self._own.passed(self._waypoint, self.score, self._gains)
        has_all = reward > 0 and self._gains + self._config.allowed_deficit >= route.total_gains
        self.success = has_all or self._furthest >= self._goal
        return min(self._waypoint - before, route.lookahead)

    @property
    def _has_strayed(self) -> bool:
        limit = self._route.config.stray_frames
        return limit is not None and self._stray_frames > limit

    def verdict(self) -> EndReason | None:
        if self.success:
            return "goal"
        late = self._idle_frames > self._route.patience[self._furthest]
        return "fell_behind" if late or self._has_strayed else None
