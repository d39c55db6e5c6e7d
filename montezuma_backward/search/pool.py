"""Share rollouts out among the workers of all ranks."""

import os
import traceback
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.workers import WorkerPool, interleaved, round_robin
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.rollouts import (
    STEP_FRAMES,
    RolloutResult,
    RolloutTask,
    RolloutWorker,
)

_MIN_ROUND, _TASKS_EACH = 32, 8
_TICKET = np.dtype(np.uint16)


class TicketTaker:
    """Rollouts differ in length, so each process takes the next task that is free.

    A task's ticket is its number, in a pipe that all of a rank's processes read.
    """

    def __init__(self, build: Callable[[], RolloutWorker], tickets: int) -> None:
        self._worker, self._tickets = build(), tickets

    def configure(self, config: SearchConfig) -> None:
        self._worker.configure(config)

    def run(self, tasks: Sequence[RolloutTask]) -> dict[int, RolloutResult]:
        results = {}
        with suppress(BlockingIOError):  # none is left
            while ticket := os.read(self._tickets, _TICKET.itemsize):
                number = int(np.frombuffer(ticket, _TICKET)[0])
                (results[number],) = self._worker.run([tasks[number]])
        return results


class RolloutPool(WorkerPool):
    """Rank 0 calls `run` while `leading`; meanwhile every other rank is in `serve`."""

    def __init__(self, game: str, config: SearchConfig, processes: int, world: World) -> None:
        self._world, self.config = world, config
        self.frames = 0
        self.size = sum(world.gather(processes))
        # A larger round reacts later to a discovery, so it grows only to keep everyone busy.
        self.round_size = max(_MIN_ROUND, _TASKS_EACH * self.size)
        self._tickets = taken, _ = os.pipe()
        os.set_blocking(taken, False)
        build = partial(RolloutWorker, game, config)
        super().__init__([partial(TicketTaker, build, taken)] * processes, [taken])

    def configure(self, config: SearchConfig) -> None:
        """Change the cells, or the kinds of loss, for later rollouts."""
        self._configure_here(self._world.scatter([config] * self._world.size))

    def _configure_here(self, config: SearchConfig) -> None:
        self.config = config
        self.call("configure", [config] * (len(self.workers) + 1))

    def _run_here(self, tasks: Sequence[RolloutTask]) -> list[RolloutResult]:
        os.write(self._tickets[1], np.arange(len(tasks), dtype=_TICKET).tobytes())
        results = ChainMap(*self.call("run", [tasks] * (len(self.workers) + 1)))
        return [results[number] for number in range(len(tasks))]

    def close(self) -> None:
        super().close()
        for descriptor in self._tickets:
            os.close(descriptor)

    def run(self, tasks: Sequence[RolloutTask]) -> list[RolloutResult]:
        own = self._world.scatter(round_robin(tasks, self._world.size))
        try:
            own_results = self._run_here(own)
        except BaseException:
            if self._world.size > 1:  # the other ranks are waiting to hand in theirs
                traceback.print_exc()
                self._world.abort()
            raise
        results = interleaved(self._world.collect(own_results))
        self.frames += STEP_FRAMES * sum(result.steps for result in results)
        return results

    def play(self, plans: Sequence[tuple[Entry, bytes]]) -> Iterator[list[Entry]]:
        """For each start and its actions, the entries on the way."""
        results = self.run([start.task(plan) for start, plan in plans])
        pairs = zip(plans, results, strict=True)
        return (start.children(plan, result) for (start, plan), result in pairs)

    def serve(self) -> None:
        while (message := self._world.scatter(None)) is not None:
            if isinstance(message, SearchConfig):
                self._configure_here(message)
            else:
                self._world.collect(self._run_here(message))

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Ends `serve` on the other ranks. An error in mid-round aborts the job."""
        nothing = [None] * self._world.size
        try:
            yield
        finally:
            self._world.scatter(nothing)
