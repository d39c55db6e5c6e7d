"""Share errands out among the scouts of all ranks and processes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Self, TypeVar

from montezuma_backward.distributed import World
from montezuma_backward.errors import UserError
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.console import STEP_FRAMES
from montezuma_backward.search.scout import Errand, Report, Scout
from montezuma_backward.worker import Worker

T = TypeVar("T")

_MIN_ROUND, _ERRANDS_EACH = 32, 8


def _dealt(items: Sequence[T], hands: int) -> list[Sequence[T]]:
    return [items[hand::hands] for hand in range(hands)]


def _in_order(hands: Sequence[Sequence[T]]) -> list[T]:
    """The inverse of `_dealt`."""
    return [hands[i % len(hands)][i // len(hands)] for i in range(sum(map(len, hands)))]


class Crew:
    """Rank 0 calls `run` while `leading`; meanwhile every other rank is in `serve`."""

    def __init__(self, game: str, config: SearchConfig, processes: int, world: World) -> None:
        self._world = world
        self.frames = 0
        self.size = sum(world.gather(processes))
        # A larger round reacts later to a discovery, so it grows only to keep everyone busy.
        self.round_size = max(_MIN_ROUND, _ERRANDS_EACH * self.size)
        build = partial(Scout, game, config)
        with ExitStack() as resources:
            self._workers = []
            for _ in range(processes - 1):
                self._workers.append(Worker(build))
                resources.callback(self._workers[-1].close)
            self._scout = build()
            self._resources = resources.pop_all()

    def _run_here(self, errands: Sequence[Errand]) -> list[Report]:
        own, *others = _dealt(errands, len(self._workers) + 1)
        for worker, share in zip(self._workers, others, strict=True):
            worker.send("run", share)
        return _in_order([self._scout.run(own), *(worker.receive() for worker in self._workers)])

    def run(self, errands: Sequence[Errand]) -> list[Report]:
        own = self._world.deal(_dealt(errands, self._world.size))
        reports = _in_order(self._world.collect(self._run_here(own)))
        self.frames += STEP_FRAMES * sum(report.steps for report in reports)
        return reports

    def serve(self) -> None:
        while (errands := self._world.deal(None)) is not None:
            self._world.collect(self._run_here(errands))

    @contextmanager
    def leading(self) -> Iterator[None]:
        """Ends `serve` on the other ranks. Any other error may come mid-round, and must abort."""
        nothing = [None] * self._world.size
        try:
            yield
        except (UserError, OSError):
            self._world.deal(nothing)
            raise
        self._world.deal(nothing)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()
