"""An episode rule for games that pay late: keep up with the demo's count of turns or gates."""

from typing import NamedTuple, cast

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.episode_rule import EpisodeRule
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.atari.steps import AtariSteps
from montezuma_backward.envs.episodes import EndReason
from montezuma_backward.envs.replay import Replay, Reset
from montezuma_backward.envs.simulator import Env
from montezuma_backward.errors import UserError

_SPARE_LEGS = 2  # of the demo's usual length: enough to make up for a miss
_GOAL_COUNTS = 5


class Pace(NamedTuple):
    """When a RAM byte changes in a demo. One serves any number of environments."""

    replay: Replay
    address: int
    frames: np.ndarray  # just after each count

    @classmethod
    def of(cls, replay: Replay, address: int) -> "Pace":
        replay, emulator, values = cast("AtariReplay", replay), replay.demo.emulator_at(0), []
        for step in range(len(replay.images)):
            emulator.restore(replay.state(step))
            values.append(emulator.ram()[address])
        frames = (np.flatnonzero(np.diff(values)) + 1) * replay.frames_per_step
        if not frames.size:
            raise UserError(f"tracking.pace={address} names RAM that never changes in the demo.")
        return cls(replay, address, frames)


class PaceRule(EpisodeRule):
    """Each count is progress, and an episode fails when the next is long overdue.

    `frame` is where the demo had as many counts.
    """

    def __init__(self, pace: Pace, env: Env, config: CurriculumConfig) -> None:
        super().__init__(env, pace.replay, config)
        self._pace, self._game = pace, cast("AtariSteps", env)
        legs = np.diff(pace.frames, prepend=0, append=self.trace.goal_frame)
        usual = np.median(legs)
        self._patience = legs.clip(min=usual) + _SPARE_LEGS * usual

    def _value(self) -> int:
        return int(self._game.emulator.ram()[self._pace.address])

    def reached_frame(self) -> int | None:
        return self.frame

    def begin(self, frame: int, exact: bool) -> Reset:
        first = self.replay.place(self.env, frame)
        self.start_frame = self.frame = frame
        self.score, self.success = float(self.trace.scores[frame]), False
        self._counts = int(np.searchsorted(self._pace.frames, frame, "right"))
        self._goal = self._counts + _GOAL_COUNTS if frame else np.inf
        self._last_value, self._idle_frames = self._value(), 0
        return first

    def step(self, observation: np.ndarray, reward: float, frames: int) -> float:
        self.score += reward
        self._idle_frames += frames
        before, self._last_value = self._last_value, self._value()
        if self._last_value == before:
            return 0
        self._counts = min(self._counts + 1, len(self._pace.frames))
        self.frame, self._idle_frames = int(self._pace.frames[self._counts - 1]), 0
        self.success = self._counts >= self._goal
        return 1

    def finish(self) -> None:
        self.success = True

    def end_reason(self) -> EndReason | None:
        if self.success:
            return "goal"
        return "fell_behind" if self._idle_frames > self._patience[self._counts] else None
