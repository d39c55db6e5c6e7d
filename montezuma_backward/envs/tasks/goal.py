"""What counts as a success in an environment, as its demos show."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from montezuma_backward.demos.hazards import is_race

_SUCCESS_KEYS = ("success", "is_success")
_SLACK = 0.05  # of a score that is to be matched


def said_success(info: Mapping[str, Any]) -> bool | None:
    """None if the environment does not say."""
    return next((bool(info[key]) for key in _SUCCESS_KEYS if key in info), None)


def nearly(score: float) -> float:
    return score - _SLACK * abs(score)


class Goal(NamedTuple):
    """`info`: the environment says so, at any step. `finish`: it ends the episode with a reward
    of `bar` or more. `score`: the episode's return is `bar` or more.
    """

    kind: Literal["info", "finish", "score"]
    bar: float = 0.0

    @classmethod
    def of_episode(cls, rewards: np.ndarray, terminated: bool, said: bool | None) -> "Goal":
        """`said` is whether the environment reported a success, if it reports on that."""
        if said:
            return cls("info")
        if terminated and said is None:
            # Where every step pays alike, as in CartPole, the end is a failure.
            if 0 < rewards[-1] >= 2 * (usual := float(rewards[:-1].max(initial=0))):
                return cls("finish", 1.01 * usual or math.ulp(0))  # a fall may pay as a step does
            cost = float(np.median(rewards))  # of a step, in a race
            if is_race(rewards[:-1]) and (rewards == cost).mean() > 0.5 and rewards[-1] >= cost:
                return cls("finish", cost)
        return cls("score", nearly(float(rewards.sum())))

    @property
    def is_final(self) -> bool:
        """Whether the task is over once it is reached."""
        return self.kind != "score"

    def is_reached(self, reward: float, terminated: bool, info: Mapping[str, Any]) -> bool:
        """By this step. A `score` is judged only when the episode has ended."""
        if self.kind == "info":
            return bool(said_success(info))
        return self.kind == "finish" and bool(terminated) and reward >= self.bar

    def is_matched(self, score: float) -> bool:
        return self.kind == "score" and score >= self.bar
