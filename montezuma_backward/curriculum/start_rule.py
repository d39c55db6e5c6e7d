"""The interface of a rule that decides where in a demo episodes start."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from montezuma_backward.config import CurriculumConfig, components
from montezuma_backward.envs.episodes import EpisodeRecord


class Start(NamedTuple):
    frame: int
    goal_frame: int | None = None  # one of the reward frames; None for the demo's end


class StartRule(ABC):
    """There is one for each demo. Every rank updates its own with the same episodes.

    Environments call `sample` on a copy, which is replaced after each update.
    """

    starting_point = 0  # a frame that sums up where episodes start, for logs
    success_rate: float | None = None  # None for that of the demo's recent episodes
    complete = True  # whether the curriculum has got far enough for the demo to count as mastered
    reaches_start = True  # whether the rule may now pick frame 0
    movable = False  # whether `move_to` sets its starting point

    def __init__(self, last_start: int, config: CurriculumConfig, frames_per_step: int) -> None:
        self.last_start, self.config, self.frames_per_step = last_start, config, frames_per_step

    @abstractmethod
    def update(self, records: Sequence[EpisodeRecord]) -> None:
        """Take in the episodes of this demo that have ended, on all ranks, since the last call."""

    @abstractmethod
    def sample(self, frames: np.ndarray, random: np.random.Generator) -> int:
        """Pick one of `frames`, which are sorted. It must not change the rule."""

    def sample_with_goal(self, frames: np.ndarray, random: np.random.Generator) -> Start:
        """As `sample`, for a rule that sets nearer goals than the demo's end."""
        return Start(self.sample(frames, random))

    def set_reward_frames(self, frames: Sequence[int]) -> None:
        """Told once: the frames that can be goals, as the demo has just gained a reward."""
        return

    def move_to(self, frame: int) -> None:
        raise NotImplementedError

    def take_starting_points(self, old: Self) -> None:
        """Go on from where `old` stands, with none of its statistics."""
        if self.movable:
            self.move_to(old.starting_point)

    def explore_frames(self, start_frame: int) -> int:
        """For how long an episode from there has its logits scaled."""
        return self.config.explore_frames

    def metrics(self) -> dict[str, float]:
        """Figures for each row of metrics."""
        return {}

    def state_dict(self) -> dict[str, Any]:
        """What checkpoints keep: numbers, text and NumPy arrays, in lists, tuples and dicts."""
        return {name: value for name, value in vars(self).items() if name != "config"}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class DemoStarts(NamedTuple):
    """Where episodes are to start in one demo."""

    rule: StartRule
    share: float  # of all episodes

    @property
    def starting_point(self) -> int:
        return int(self.rule.starting_point)


def make_rules(
    last_starts: Sequence[int],
    config: CurriculumConfig,
    frames_per_step: int,
    reward_frames: Sequence[Sequence[int]] = (),
) -> list[StartRule]:
    kind = components.load("curriculum.start_rule", config.start_rule, StartRule)
    rules = [kind(last_start, config, frames_per_step) for last_start in last_starts]
    for rule, frames in zip(rules, reward_frames, strict=False):
        rule.set_reward_frames(frames)
    return rules


def frame_in_window(frames: np.ndarray, edge: int, steps: int, random: np.random.Generator) -> int:
    """One of the last `steps` of `frames` up to the frame `edge`. Those before the first are it."""
    last = int(np.searchsorted(frames, edge, "right")) - 1
    return int(frames[max(last - int(random.integers(steps)), 0)])
