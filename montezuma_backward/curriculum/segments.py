"""The backward rule on several segments of a demo at once, each ending at a reward.

With one starting point every episode plays to the demo's end, so cost grows with the square of the
demo's length. Here an episode plays only to the end of its segment.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.backward import BackwardStarts
from montezuma_backward.curriculum.start_rule import Start, StartRule
from montezuma_backward.envs.episodes import EpisodeRecord

MAX_SEGMENTS, MIN_SEGMENT_FRAMES = 10, 200
_LEARNED_WEIGHT = 0.25  # of a learned segment's frames, against those of any other
_LENGTH_RATE = 0.05  # at which the mean length of a segment's episodes follows new ones


def cuts(reward_frames: Sequence[int], last_start: int) -> list[int]:
    """The rewards at which to cut, so that no segment is much shorter than a fair share."""
    shortest, chosen = max(last_start / MAX_SEGMENTS, MIN_SEGMENT_FRAMES), [0]
    for frame in reward_frames:
        if chosen[-1] + shortest <= frame <= last_start - shortest:
            chosen.append(frame)
    return chosen[1:]


@dataclass
class Segment:
    first_frame: int
    goal_frame: int | None  # None for the demo's end
    rule: BackwardStarts
    episode_frames: float = MIN_SEGMENT_FRAMES  # a running mean

    @property
    def learned(self) -> bool:
        """Its starting point goes on into the segment before, which teaches the way across."""
        return self.rule.complete or self.rule.starting_point < self.first_frame


class SegmentStarts(StartRule):
    """Two learned neighbours become one segment, until the last is the whole demo.

    That one's starting point is the rule's: from there the agent can finish the demo.
    """

    movable = True

    def __init__(self, last_start: int, config: CurriculumConfig, frames_per_step: int) -> None:
        super().__init__(last_start, config, frames_per_step)
        self._cut([])

    def set_reward_frames(self, frames: Sequence[int]) -> None:
        self._cut(cuts(frames, self.last_start) if self.config.enabled else [])

    def _cut(self, goals: Sequence[int]) -> None:
        step, self.segments = self.frames_per_step, []
        for first, goal in zip([0, *goals], [*goals, None], strict=True):
            last_start = self.last_start if goal is None else (goal - 1) // step * step
            self.segments.append(
                Segment(first, goal, BackwardStarts(last_start, self.config, step))
            )
        self._refresh()

    def _refresh(self) -> None:
        last = self.segments[-1].rule
        self.starting_point, self.success_rate = last.starting_point, last.success_rate
        self.complete, self.reaches_start = last.complete, last.reaches_start
        weights = [(_LEARNED_WEIGHT if s.learned else 1) / s.episode_frames for s in self.segments]
        self._cumulative = np.cumsum(weights)

    def move_to(self, frame: int) -> None:
        """A starting point that is set by hand is the only one."""
        self.segments = [Segment(0, None, copy(self.segments[-1].rule))]
        self.segments[0].rule.move_to(frame)
        self._refresh()

    def take_starting_points(self, old: Self) -> None:
        self._cut(old._goal_frames)
        for ours, theirs in zip(self.segments, old.segments, strict=True):
            ours.rule.move_to(theirs.rule.starting_point)
        self._refresh()

    @property
    def _goal_frames(self) -> list[int]:
        return [segment.first_frame for segment in self.segments[1:]]

    def sample(self, frames: np.ndarray, random: np.random.Generator) -> int:
        return self.sample_with_goal(frames, random).frame

    def sample_with_goal(self, frames: np.ndarray, random: np.random.Generator) -> Start:
        point = random.random() * self._cumulative[-1] if len(self.segments) > 1 else 0
        segment = self.segments[np.searchsorted(self._cumulative, point)]
        own = frames[: np.searchsorted(frames, segment.rule.last_start, "right")]
        return Start(segment.rule.sample(own, random), segment.goal_frame)

    def explore_frames(self, start_frame: int) -> int:
        around = (s for s in self.segments if start_frame <= s.rule.last_start)
        return next(around, self.segments[-1]).rule.explore_frames(start_frame)

    def update(self, records: Sequence[EpisodeRecord]) -> None:
        kept: list[Segment] = []
        for segment in self.segments:
            own = [record for record in records if record.goal_frame == segment.goal_frame]
            segment.rule.update(own)
            for record in own:
                segment.episode_frames += _LENGTH_RATE * (record.frames - segment.episode_frames)
            if kept and kept[-1].learned and segment.learned:
                segment.first_frame = kept.pop().first_frame
            kept.append(segment)
        self.segments = kept
        self._refresh()

    def metrics(self) -> dict[str, float]:
        """`frames_to_learn` is the way that all starting points still have to go."""
        left = sum(max(s.rule.starting_point - s.first_frame, 0) for s in self.segments)
        return {"segments": len(self.segments), "frames_to_learn": left}

    def state_dict(self) -> dict[str, Any]:
        return {
            "goal_frames": self._goal_frames,
            "rules": [segment.rule.state_dict() for segment in self.segments],
            "episode_frames": [segment.episode_frames for segment in self.segments],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._cut(state["goal_frames"])
        saved = zip(self.segments, state["rules"], state["episode_frames"], strict=True)
        for segment, rule, frames in saved:
            segment.rule.load_state_dict(rule)
            segment.episode_frames = frames
        self._refresh()
