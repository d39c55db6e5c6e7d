"""Share rollouts out among the workers of all ranks."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.workers import WorkerPool, interleaved, round_robin
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.rollouts import (
    STEP_FRAMES,
    RolloutResult,
    RolloutTask,
    RolloutWorker,
)

_MIN_ROUND, _TASKS_EACH = 32, 8


class RolloutPool(WorkerPool):
    """Rank 0 calls `run` while `leading`; meanwhile every other rank is in `serve`."""

    def __init__(self, game: str, config: SearchConfig, processes: int, world: World) -> None:
        self._world = world
        self.frames = 0
        self.size = sum(world.gather(processes))
        # A larger round reacts later to a discovery, so it grows only to keep everyone busy.
        self.round_size = max(_MIN_ROUND, _TASKS_EACH * self.size)
        super().__init__([partial(RolloutWorker, game, config)] * processes)

    def run(self, tasks: Sequence[RolloutTask]) -> list[RolloutResult]:
        own = self._world.scatter(round_robin(tasks, self._world.size))
        try:
            own_results = self.map("run", own)
        except BaseException:
            if self._world.size > 1:  # the other ranks are waiting to hand in theirs
                traceback.print_exc()
                self._world.abort()
            raise
        results = interleaved(self._world.collect(own_results))
        self.frames += STEP_FRAMES * sum(result.steps for result in results)
        return results

    def serve(self) -> None:
        while (tasks := self._world.scatter(None)) is not None:
            self._world.collect(self.map("run", tasks))

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Ends `serve` on the other ranks. An error in mid-round aborts the job."""
        nothing = [None] * self._world.size
        try:
            yield
        finally:
            self._world.scatter(nothing)
