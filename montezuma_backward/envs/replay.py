"""What a simulator offers of a demo, and of its own state."""

from typing import Any, Protocol

import numpy as np

from montezuma_backward.demos.demo import Demo

Reset = tuple[np.ndarray, dict[str, Any]]  # an observation and its info, as `reset` returns


class Replay(Protocol):
    """A demo made ready for one kind of environment, so that episodes can start anywhere in it."""

    demo: Demo
    frames_per_step: int
    lives: np.ndarray  # at each frame, 0 included

    def place(self, env: Any, frame: int) -> Reset:
        """Begin an episode of `env` at `frame`."""

    def observations(self, frames: np.ndarray) -> np.ndarray:
        """What the agent would have seen at each of `frames`."""


class ImageReplay(Replay, Protocol):
    images: np.ndarray  # the newest frame of each step's observation

    def player_positions(self) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which the player can be found, and its [row, column] at each."""


class Restorable(Protocol):
    """What an environment needs for episodes to start inside a demo."""

    def save_state(self) -> Any:
        """A value that can be pickled, and that later steps do not change."""

    def restore_state(self, state: Any) -> None:
        """Go back to it. It may be another instance's, and will be used again: do not change it."""


class Branchable(Protocol):
    """An environment in which an episode can start from a moment of an earlier one."""

    noop_action: int

    def snapshot(self) -> Any:
        """The present moment, its observation included."""

    def resume(self, snapshot: Any) -> Reset:
        """Begin an episode there."""

    def idle_remainder(self, frames: int) -> tuple[int, float]:
        """Play no-ops for what `frames` has beyond whole steps. Returns those, and their reward.

        The observation is stale until the next step.
        """


class PaceCounter(Protocol):
    """Reads the game's count of turns or gates."""

    values: np.ndarray  # at each step of one demo

    def read(self, env: Any) -> int:
        """Its value in the environment now."""


class StateMatcher(Protocol):
    """Recognises the steps of one demo."""

    usable: np.ndarray  # for each step of the demo, whether it can be recognised

    def matches(self, env: Any, observation: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Which of the demo's `steps` the environment is at now."""

    def distances(self, env: Any, steps: np.ndarray) -> np.ndarray:
        """About how many steps of walking it is from each. Infinite where that is not known."""

    def revisits(self, step: int, later: np.ndarray) -> np.ndarray:
        """At which of the `later` steps the demo is back where it was at `step`."""
