"""Many environments stepped together, across processes or in this one."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np

from montezuma_backward.envs.group import EnvFactory, EnvGroup
from montezuma_backward.envs.shared_steps import anonymous_file
from montezuma_backward.episodes import EpisodeRecord
from montezuma_backward.worker import Worker


class VectorEnv:
    """Shares the environments out between this process and `workers` others.

    Results appear in `steps` and do not depend on `workers`. An environment whose episode ends
    is reset in the same step.
    """

    def __init__(self, factories: Sequence[EnvFactory], workers: int = 0) -> None:
        self.count = len(factories)
        own_rows, *worker_rows = np.array_split(range(self.count), min(workers + 1, self.count))
        with ExitStack() as resources:
            memory = resources.enter_context(anonymous_file()).fileno()

            def group_of(rows: np.ndarray) -> partial[EnvGroup]:
                share = [factories[row] for row in rows]
                return partial(EnvGroup, share, int(rows[0]), self.count, memory)

            self.workers: list[Worker] = []
            for rows in worker_rows:
                self.workers.append(Worker(group_of(rows), [memory]))
                resources.callback(self.workers[-1].close)
            self._group = group_of(own_rows)()
            resources.callback(self._group.close)
            self.steps = self._group.steps
            self.observation_space, self.action_space = self._group.spaces
            self._resources = resources.pop_all()

    def _call(self, method: str, *arguments: Any) -> list[Any]:
        for worker in self.workers:
            worker.send(method, *arguments)
        own = getattr(self._group, method)(*arguments)
        return [own, *(worker.receive() for worker in self.workers)]

    def reset(self, seeds: Sequence[int]) -> None:
        """Begin an episode everywhere, with one seed per environment."""
        self._call("reset", list(seeds))

    def step(self, actions: np.ndarray) -> list[EpisodeRecord]:
        """Returns the records of the episodes that ended."""
        self.steps.actions[:] = actions
        return [record for records in self._call("step") for record in records]

    def set_attr(self, name: str, value: Any) -> None:
        self._call("set_attr", name, value)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
