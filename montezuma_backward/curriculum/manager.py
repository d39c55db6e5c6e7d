"""Keeps the starting point, the same on every rank."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.rule import next_edge
from montezuma_backward.distributed import World
from montezuma_backward.episodes import EpisodeRecord
from montezuma_backward.errors import UserError

# What a move leaves of the counts before it: they describe an older policy.
_COUNT_DECAY = 0.5


class ResetManager:
    """Turns episode records into a starting point for `ReplayResetEnv`.

    `last_start` is the environment's. With a `world`, every rank must call `update` together.
    """

    def __init__(
        self,
        last_start: int,
        config: CurriculumConfig | None = None,
        frames_per_step: int = 4,
        world: World | None = None,
    ) -> None:
        self.config = config or CurriculumConfig()
        self.last_start = last_start
        self._step = frames_per_step
        self._world = world or World()
        self._window = self.config.window_steps(frames_per_step)
        self._retreat = max(self.config.retreat_frames // frames_per_step, 1)
        # Rows here and below: episodes, successes.
        self._counts = np.zeros((2, last_start // frames_per_step + 1))
        self.success_rate = 0.0  # of recent episodes from the window
        self.starting_point = last_start if self.config.enabled else 0

    @property
    def starting_point(self) -> int:
        """The window's late edge, in frames. Set it on every rank or on none."""
        return self._edge * self._step

    @starting_point.setter
    def starting_point(self, frame: int) -> None:
        if not 0 <= frame // self._step < len(self._counts[0]):
            raise UserError(
                f"The starting point cannot be frame {frame:,}. Choose 0 to {self.last_start:,}, "
                "before the demo's last reward."
            )
        self._edge = frame // self._step
        self._new_episodes = 0
        self.complete = False  # whether episodes from frame 0 succeed at the threshold
        self._forget_power_on()

    def _forget_power_on(self) -> None:
        self._power_on_counts = np.zeros(2)
        self.power_on_rate: float | None = None  # of the last `mastery_episodes` from frame 0

    @property
    def mastered(self) -> bool:
        return self.complete and (self.power_on_rate or 0.0) >= self.config.mastery_rate

    def update(self, records: Iterable[EpisodeRecord]) -> int:
        """Count this rank's finished episodes, and return the starting point to use next."""
        first = max(self._edge - self._window + 1, 0)
        nearby = self._counts[:, first : self._edge + self._retreat + 1]
        new = np.zeros(nearby.shape)
        for record in records:
            column = record.start_frame // self._step - first
            if 0 <= column < len(new[0]):
                new[:, column] += (1, record.success)
        nearby += self._world.sum(new)

        window = slice(self._edge - first + 1)
        self._new_episodes += int(new[0, window].sum())
        episodes, successes = nearby[:, window].sum(axis=1)
        if episodes:
            self.success_rate = float(successes / episodes)
        if first == 0:
            self._count_power_on(new[:, 0])
        else:
            self._forget_power_on()
        if self._new_episodes >= self.config.min_episodes:
            self._move()
        return self.starting_point

    def _count_power_on(self, new: np.ndarray) -> None:
        self._power_on_counts += new
        episodes, successes = self._power_on_counts
        if episodes >= self.config.mastery_episodes:
            self.power_on_rate = float(successes / episodes)
            self._power_on_counts[:] = 0

    def _move(self) -> None:
        episodes, successes = self._counts
        threshold = self.config.threshold
        if self.config.enabled:
            self._edge = next_edge(
                episodes, successes, self._edge, self._window, threshold, self._retreat
            )
        self.complete = bool(self._edge == 0 and 0 < threshold * episodes[0] <= successes[0])
        self._counts *= _COUNT_DECAY
        self._counts[:, episodes < 0.05] = 0
        self._new_episodes = 0

    def state_dict(self) -> dict[str, Any]:
        """Everything that `update` changes, as built-in types."""
        return {
            "starting_point": self.starting_point,
            "counts": self._counts.tolist(),
            "new_episodes": self._new_episodes,
            "power_on_counts": self._power_on_counts.tolist(),
            "success_rate": self.success_rate,
            "power_on_rate": self.power_on_rate,
            "complete": self.complete,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.starting_point = state["starting_point"] if self.config.enabled else 0
        self._counts[:] = state["counts"]
        self._new_episodes = state["new_episodes"]
        self._power_on_counts[:] = state["power_on_counts"]
        self.success_rate = state["success_rate"]
        self.power_on_rate = state["power_on_rate"]
        self.complete = state["complete"]
