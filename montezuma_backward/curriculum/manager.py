"""Keeps a start rule for each demo up to date, the same on every rank."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from statistics import fmean
from typing import Any

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.forward import ForwardCurriculum, OwnStarts
from montezuma_backward.curriculum.start_rule import DemoStarts, make_rules
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.mpi import World

_LENGTH_EPISODES, _RATE_EPISODES = 100, 200


class ResetManager:
    """Turns episode records into `starts`, or one `starting_point`, for `ReplayResetEnv`.

    `last_start` is the environment's, or its `last_starts` if it has several demos.
    The `segments` rule also needs its `reward_frames`. With a `world`, every rank must call
    `update` together.
    """

    def __init__(
        self,
        last_start: int | Sequence[int],
        config: CurriculumConfig | None = None,
        frames_per_step: int = 4,
        world: World | None = None,
        reward_frames: Sequence[Sequence[int]] = (),
    ) -> None:
        self.config = config or CurriculumConfig()
        self._last_starts: list[int] = np.ravel(last_start).tolist()
        self.last_start = max(self._last_starts)
        self._step, self._world = frames_per_step, world or World()
        self._reward_frames = reward_frames
        self._clear()

    def _clear(self) -> None:
        self.rules = make_rules(self._last_starts, self.config, self._step, self._reward_frames)
        self._lengths = np.zeros((2, len(self.rules)))  # recent episodes, and their frames
        self._outcomes = np.zeros((2, len(self.rules)))  # recent episodes, and their successes
        self._forward = ForwardCurriculum()
        self._own_start_share: float | None = None  # of the last update's episodes
        self._forget_full_episodes()

    def _forget_full_episodes(self) -> None:
        self._full_episodes = np.zeros(2)  # from frame 0, and their successes
        self.power_on_rate: float | None = None  # of the last `mastery_episodes` of those

    def forget(self) -> None:
        """Drop all statistics, for when the task has changed. Starting points stay."""
        before = self.rules
        self._clear()
        for old, new in zip(before, self.rules, strict=True):
            new.take_starting_points(old)

    @property
    def starts(self) -> tuple[DemoStarts, ...]:
        """One for each demo. One with short episodes gets more of them, to even out the frames."""
        episodes, frames = self._lengths
        shares = episodes / frames if frames.all() else np.ones(len(frames))
        return tuple(map(DemoStarts, deepcopy(self.rules), (shares / shares.sum()).tolist()))

    @property
    def own_starts(self) -> OwnStarts:
        """Of the forward phase, which begins as the demos' windows reach their first frames."""
        if not (self.config.forward and self.config.enabled):
            return OwnStarts(float(self.config.forward))
        return self._forward.starts(fmean(rule.reaches_start for rule in self.rules))

    @property
    def starting_point(self) -> int:
        """The window's late edge in frames, the latest of any demo. Set it on all ranks or none."""
        return max(int(rule.starting_point) for rule in self.rules)

    @starting_point.setter
    def starting_point(self, frame: int) -> None:
        if not self.rules[0].movable:
            raise UserError("starting_point= needs curriculum.start_rule=backward or segments.")
        if not 0 <= frame // self._step <= self.last_start // self._step:
            raise UserError(
                f"The starting point cannot be frame {frame:,}. Choose 0 to {self.last_start:,}, "
                "before the demo's last reward."
            )
        for rule, last_start in zip(self.rules, self._last_starts, strict=True):
            rule.move_to(min(frame, last_start))
        self._forget_full_episodes()

    @property
    def success_rate(self) -> float:
        """Of recent episodes from where the rule starts them."""
        recent = self._outcomes[1] / np.maximum(self._outcomes[0], 1)
        own = [rule.success_rate for rule in self.rules]
        return float(np.mean([recent[i] if rate is None else rate for i, rate in enumerate(own)]))

    @property
    def expected_failures(self) -> float | None:
        """In one pass of a demo. Only the `failures` rule measures it."""
        return self.metrics().get("expected_failures")

    @property
    def complete(self) -> bool:
        """Whether the rule has no further back to go, in any one demo."""
        return any(rule.complete for rule in self.rules)

    @property
    def mastered(self) -> bool:
        complete = self.complete or self.config.forward
        return complete and (self.power_on_rate or 0.0) >= self.config.mastery_rate

    def metrics(self) -> dict[str, Any]:
        """With the rules' own figures, as means over the demos."""
        own = [rule.metrics() for rule in self.rules]
        forward: dict[str, float | None] = {}
        if self.config.forward:
            forward["own_start_share"] = self._own_start_share
            forward["new_start_success"] = self._forward.success_rate
        return {
            "starting_point": self.starting_point,
            "starting_points": [int(rule.starting_point) for rule in self.rules],
            "expected_failures": None,
            "success_rate": self.success_rate,
            "power_on_rate": self.power_on_rate,
            **forward,
        } | {name: float(np.mean([m[name] for m in own if name in m])) for name in own[0]}

    def update(self, records: Iterable[EpisodeRecord]) -> int:
        """Count this rank's finished episodes, and return the starting point to use next."""
        records = [record for own in self._world.gather(list(records)) for record in own]
        if self.config.forward:
            self._count_full_episodes(self._forward.update(records))
            are_own = [record.seed is not None for record in records]
            self._own_start_share = fmean(are_own) if are_own else None
            records = [record for record in records if record.seed is None]
        elif self.config.power_on_share or any(rule.reaches_start for rule in self.rules):
            self._count_full_episodes([r for r in records if not (r.start_frame or r.goal_frame)])
        else:
            self._forget_full_episodes()
        for demo, rule in enumerate(self.rules):
            own = [record for record in records if record.demo == demo]
            rule.update(own)
            self._lengths[:, demo] += len(own), sum(record.frames for record in own)
            self._outcomes[:, demo] += len(own), sum(record.success for record in own)
        for counts, memory in ((self._lengths, _LENGTH_EPISODES), (self._outcomes, _RATE_EPISODES)):
            counts *= memory / np.maximum(counts[0], memory)
        return self.starting_point

    def _count_full_episodes(self, records: list[EpisodeRecord]) -> None:
        self._full_episodes += len(records), sum(record.success for record in records)
        episodes, successes = self._full_episodes
        if episodes >= self.config.mastery_episodes:
            self.power_on_rate = float(successes / episodes)
            self._full_episodes[:] = 0

    def state_dict(self) -> dict[str, Any]:
        """Everything that `update` changes, as built-in types."""
        return {
            "demos": [_to_built_in(rule.state_dict()) for rule in self.rules],
            "lengths": self._lengths.tolist(),
            "outcomes": self._outcomes.tolist(),
            "forward": self._forward.state_dict(),
            "power_on_counts": self._full_episodes.tolist(),
            "power_on_rate": self.power_on_rate,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for rule, saved in zip(self.rules, state["demos"], strict=True):
            rule.load_state_dict(_from_built_in(saved))
        self._lengths[:] = state["lengths"]
        if "outcomes" in state:
            self._outcomes[:] = state["outcomes"]
        else:  # in the first release only the `failures` rule kept them
            self._outcomes.T[:] = [saved.get("totals", (0, 0)) for saved in state["demos"]]
        if "forward" in state:
            self._forward.load_state_dict(state["forward"])
        self._full_episodes[:] = state["power_on_counts"]
        self.power_on_rate = state["power_on_rate"]


def _to_built_in(value: Any) -> Any:
    """A checkpoint that held anything else could not be opened safely."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {
            "ndarray": value.ravel().tolist(),
            "dtype": value.dtype.str,
            "shape": [*value.shape],
        }
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if type(value) is dict:
        return {_to_built_in(key): _to_built_in(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_to_built_in, value))
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise UserError(
        f"The start rule holds a {type(value).__name__}, which a checkpoint cannot. Use numbers, "
        "text, NumPy arrays, lists and dicts, or define state_dict and load_state_dict."
    )


def _from_built_in(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {"ndarray", "dtype", "shape"}:
            return np.array(value["ndarray"], value["dtype"]).reshape(value["shape"])
        return {key: _from_built_in(item) for key, item in value.items()}
    return type(value)(map(_from_built_in, value)) if isinstance(value, list | tuple) else value
