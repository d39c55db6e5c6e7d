"""Many environments stepped together, across processes or in this one."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from montezuma_backward.envs.group import EnvGroup
from montezuma_backward.envs.shared_steps import SharedSteps, anonymous_file
from montezuma_backward.envs.worker import EnvFactory, Worker
from montezuma_backward.episodes import EpisodeRecord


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
            self.workers: list[Worker] = []
            for rows in worker_rows:
                worker = Worker([factories[row] for row in rows], int(rows[0]), self.count, memory)
                resources.callback(worker.close)
                self.workers.append(worker)
            envs = [factories[row]() for row in own_rows]
            self.observation_space = envs[0].observation_space
            self.action_space = envs[0].action_space
            self.steps = SharedSteps(memory, self.count, self.observation_space)
            self._group = EnvGroup(envs, 0, self.steps)
            resources.callback(self._group.close)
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
