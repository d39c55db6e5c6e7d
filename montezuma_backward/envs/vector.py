"""Many environments stepped together, across processes or in this one."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np

from montezuma_backward.config import HealthConfig
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.envs.group import EnvFactory, EnvGroup, SharedSteps, anonymous_file
from montezuma_backward.errors import warn
from montezuma_backward.runtime.workers import WorkerError, WorkerPool

_MEMORY_SECONDS = 3600


class VectorEnv:
    """Shares the environments out between this process and `workers` others.

    Results appear in `steps` and do not depend on `workers`. An environment whose episode ends
    is reset in the same step.

    With `health`, a worker that dies or hangs is replaced, and `dropped` lists the rows whose
    last step was void. Past the limit of deaths, `failure` says why and those rows stay void.
    """

    def __init__(
        self, factories: Sequence[EnvFactory], workers: int = 0, health: HealthConfig | None = None
    ) -> None:
        self.count = len(factories)
        self.dropped: list[int] = []
        self.failure: str | None = None
        self._health = health
        self._seeds, self._attributes = [0] * self.count, dict[str, Any]()
        self._deaths: list[float] = []
        own_rows, *self._rows = np.array_split(range(self.count), min(workers + 1, self.count))
        with ExitStack() as resources:
            memory = resources.enter_context(anonymous_file()).fileno()
            groups = [
                partial(
                    EnvGroup, [factories[row] for row in rows], int(rows[0]), self.count, memory
                )
                for rows in (own_rows, *self._rows)
            ]
            self._pool = WorkerPool(groups, [memory], health.worker_seconds if health else None)
            resources.callback(self._pool.close)
            self.workers, self._group = self._pool.workers, self._pool.own
            self.steps: SharedSteps = self._group.steps
            self.observation_space, self.action_space = self._group.spaces
            self._resources = resources.pop_all()

    def _call(self, method: str, *arguments: Any) -> list[Any]:
        for worker in self.workers:
            worker.send(method, *arguments)
        results = [getattr(self._group, method)(*arguments)]
        self.dropped = []
        for index, worker in enumerate(self.workers):
            try:
                results.append(worker.receive())
            except WorkerError as error:
                if self._health is None:
                    raise
                self._replace(index, error, self._health.worker_deaths)
                self.dropped += self._rows[index].tolist()
        if self.dropped:
            self.steps.void(self.dropped)
        return results

    def _replace(self, index: int, error: WorkerError, deaths_allowed: int) -> None:
        while not self.failure:
            now = time.monotonic()
            self._deaths = [at for at in self._deaths if now - at < _MEMORY_SECONDS] + [now]
            if len(self._deaths) > deaths_allowed:
                self.failure = (
                    f"Workers were lost {len(self._deaths)} times within an hour, more than "
                    f"health.worker_deaths={deaths_allowed}. Check the machine's memory, or use "
                    f"vector.workers=0. The last: {error}"
                )
                return
            warn(f"{error} Its {len(self._rows[index])} episodes are dropped, and it is replaced.")
            worker = self._pool.replace(index)
            self._seeds = (
                np.random.default_rng(self._seeds).integers(2**62, size=self.count).tolist()
            )
            try:
                for name, value in self._attributes.items():
                    worker.call("set_attr", name, value)
                worker.call("reset", self._seeds)
                return
            except WorkerError as next_error:
                error = next_error

    def reset(self, seeds: Sequence[int]) -> None:
        """Begin an episode everywhere, with one seed per environment."""
        self._seeds = list(seeds)
        self._call("reset", self._seeds)

    def step(self, actions: np.ndarray, rows: np.ndarray | None = None) -> list[EpisodeRecord]:
        """Step all environments, or only `rows`. Returns the records of the episodes that ended."""
        stepped = slice(None) if rows is None else rows
        self.steps.idle[:] = True
        self.steps.idle[stepped], self.steps.actions[stepped] = False, actions
        return [record for records in self._call("step") for record in records]

    def set_attr(self, name: str, value: Any) -> None:
        self._attributes[name] = value
        self._call("set_attr", name, value)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
