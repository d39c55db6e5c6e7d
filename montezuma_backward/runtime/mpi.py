"""The one door to MPI."""

import os
import socket
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from montezuma_backward.errors import UserError, explain
from montezuma_backward.runtime import launcher
from montezuma_backward.runtime.heartbeat import HEARTBEAT

T = TypeVar("T")

_SHORTEST_SLEEP_SECONDS, _LONGEST_SLEEP_SECONDS = 0.0001, 0.01
_SLEEP_SHARE = 0.03  # of the wait so far
_PARTING_SECONDS = 1
_ALIVE, _LAST = 1, 2  # tags
_PROBES = 10


def _usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


class World:
    """The ranks of a job. Without a communicator it is one process, and needs no MPI."""

    def __init__(self, comm: Any = None) -> None:
        self._comm = comm
        self._shared_failure: Exception | None = None
        self.rank: int = 0 if comm is None else comm.rank
        self.size: int = 1 if comm is None else comm.size
        self.local_rank = 0
        neighbours = [_usable_cores()]
        if comm is not None:
            from mpi4py import MPI

            self._in_place, self._shared_memory = MPI.IN_PLACE, MPI.COMM_TYPE_SHARED
            host = comm.Split_type(self._shared_memory)
            self.local_rank = host.rank
            neighbours = host.allgather(_usable_cores())
            host.Free()
        self.host_ranks, self._host_cores = len(neighbours), len(set().union(*neighbours))
        share = min(self._host_cores // self.host_ranks, len(_usable_cores()))
        self.cores = max(1, share)
        # Agreed by all hosts: MPI never matches a blocking sum with a polled one.
        self._crowded = any(self.gather(share == 0))

    @classmethod
    @cache
    def join(cls) -> "World":
        """The job that a launcher put this process in, or a world of one."""
        world = cls(None if launcher.is_alone() else launcher.connect())
        if world.size > 1:
            launcher.unname_shared_memory()
        if world.rank == 0:
            launcher.warn_of_idle_cores(world._host_cores)
        return world

    def teams(self) -> tuple["World", "World"]:
        """This rank's team, and the ranks that have its place in the other teams.

        Teams are of one size, on one host, and as large as leaves every core a team.
        """
        hosts = self.gather((self.host_ranks, self._host_cores))
        size = max(
            size
            for size in range(1, self.host_ranks + 1)
            if size == 1 or all(n % size == 0 and n // size >= cores for n, cores in hosts)
        )
        if size == 1:
            return World(), self
        host = self._comm.Split_type(self._shared_memory)
        team = World(host.Split(host.rank // size))
        return team, World(self._comm.Split(team.rank))

    def ring(self) -> "Ring | None":
        """None for one rank, and if the MPI library takes calls from only one thread."""
        if self.size == 1:
            return None
        from mpi4py import MPI

        places = self.gather((socket.gethostname(), MPI.Query_thread()))
        if any(level < MPI.THREAD_MULTIPLE for _, level in places):
            return None
        return Ring(self._comm, [host for host, _ in places])

    def stack(self, values: np.ndarray) -> np.ndarray:
        """Every rank's `values` on rank 0, as rows, and no rows on the others."""
        rows = np.empty((self.size if self.rank == 0 else 0, *values.shape), values.dtype)
        self._meet()
        self._finish(self._comm.Igather(values, rows if self.rank == 0 else None))
        return rows

    def broadcast(self, values: np.ndarray) -> np.ndarray:
        """Replace `values` by those of rank 0, which may be a long time coming."""
        self._meet()
        self._finish(self._comm.Ibcast(values))
        return values

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Replace `values` by their sum over all ranks, and return them."""
        if self.size > 1:
            if self._crowded:
                self._wait(self._comm.Iallreduce(self._in_place, values))
            else:
                with HEARTBEAT.waiting():
                    self._comm.Allreduce(self._in_place, values)
        HEARTBEAT.beat()
        return values

    def gather(self, value: T) -> list[T]:
        """Every rank's `value`, on every rank. It pickles, so keep it small."""
        if self.size == 1:
            return [value]
        self._meet()
        return list(self._comm.allgather(value))

    def scatter(self, shares: list[Any] | None) -> Any:
        """This rank's entry of rank 0's `shares`."""
        if self.size == 1:
            return (shares or [None])[0]
        self._meet()
        return self._comm.scatter(shares)

    def collect(self, value: T) -> list[T]:
        """Every rank's `value` on rank 0, and nothing on the others."""
        if self.size == 1:
            return [value]
        self._meet()
        return self._comm.gather(value) or []

    def on_every_rank(self, job: Callable[[], T]) -> T:
        """Run `job` here. An error on any rank is raised on all of them."""
        problem, failure = None, None
        try:
            result = job()
        except (UserError, OSError) as error:
            problem = explain(error)
        except Exception as error:
            problem, failure = f"Rank {self.rank} failed with {error!r}.", error
        problems = [text for text in self.gather(problem) if text is not None]
        if failure:  # a fault in code, whose traceback is of use
            self._shared_failure = failure
            raise failure
        if problems:
            raise AgreedError(problems[0])
        return result

    def knows(self, error: BaseException) -> bool:
        """Whether every rank is raising an error too, so that none is left waiting."""
        return isinstance(error, AgreedError) or error is self._shared_failure

    def on_first_rank(self, job: Callable[[], T]) -> T:
        """Run `job` on rank 0. Every rank gets its result, or its error."""
        result = self.on_every_rank(lambda: job() if self.rank == 0 else None)
        return result if self.size == 1 else self._comm.bcast(result)  # type: ignore[return-value]

    def abort(self, code: int = 1) -> None:
        """End the other ranks, which would otherwise wait for this one for ever."""
        if self.size > 1:
            time.sleep(_PARTING_SECONDS)  # the launcher drops output that it has not yet passed on
            self._comm.Abort(code)

    def abort_at_exit(self) -> None:
        """As `abort`, but only once Python has shown the error and is about to exit."""
        if self.size > 1:
            from mpi4py.run import set_abort_status

            set_abort_status(1)

    def _meet(self) -> None:
        self._wait(self._comm.Ibarrier())

    @staticmethod
    def _finish(request: Any) -> None:
        # A large message moves in pieces, and a sleep would delay every one.
        with HEARTBEAT.waiting():
            while not request.Test():
                os.sched_yield()

    @staticmethod
    def _wait(request: Any) -> None:
        # A blocking wait spins, on a core that a slower rank may need.
        began = time.monotonic()
        with HEARTBEAT.waiting():
            while not request.Test():
                seconds = _SLEEP_SHARE * (time.monotonic() - began)
                time.sleep(min(_SHORTEST_SLEEP_SECONDS + seconds, _LONGEST_SLEEP_SECONDS))


class Ring:
    """Each rank tells the next that it is alive, from a thread other than the main one."""

    def __init__(self, comm: Any, hosts: list[str]) -> None:
        self._comm, self._after = comm.Dup(), (comm.rank + 1) % comm.size
        self.before = (comm.rank - 1) % comm.size
        self.host_before = hosts[self.before]
        self._sent = self._comm.Isend(b"", self._after, _ALIVE)

    def heard(self) -> bool:
        """Send a sign of life, and say whether one has come since the last call. Never waits."""
        if self._sent.Test():
            self._sent = self._comm.Isend(b"", self._after, _ALIVE)
        heard = False
        # A probe may only set a message moving, for the next one to find.
        while any(self._comm.Iprobe(self.before, _ALIVE) for _ in range(_PROBES)):
            self._comm.Recv(bytearray(), self.before, _ALIVE)
            heard = True
        return heard

    def close(self) -> None:
        """MPI must not end with messages on their way."""
        from mpi4py import MPI

        last, status = self._comm.Isend(b"", self._after, _LAST), MPI.Status()
        while status.tag != _LAST:
            self._comm.Recv(bytearray(), self.before, status=status)
        MPI.Request.Waitall([self._sent, last])


class AgreedError(UserError):
    """A mistake that every rank knows of, so that all can exit and one can speak."""
