"""Worker processes: each holds one object and answers calls to it."""

import ctypes
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import cloudpickle
import cv2

from montezuma_backward.runtime.heartbeat import HEARTBEAT
from montezuma_backward.runtime.signals import STOP_SIGNALS

T = TypeVar("T")

_EXIT_SECONDS = 2
_POLL_SECONDS = 0.5
_PR_SET_PDEATHSIG = 1  # from Linux's prctl.h


class WorkerError(ChildProcessError):
    """A worker died or hung, or its object raised."""


class Worker:
    """Not `multiprocessing.Process`: that imports the parent's main module again, and a child
    that imports MPI dies under mpirun.
    """

    def __init__(
        self,
        build: Callable[[], Any],
        descriptors: Sequence[int] = (),
        patience_seconds: float | None = None,
    ) -> None:
        """The child calls `build`, with the parent's file `descriptors` open."""
        self._patience = patience_seconds
        setup = cloudpickle.dumps(build)
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as w; w.serve({theirs.fileno()})"],
                pass_fds=(theirs.fileno(), *descriptors),
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )
        with suppress(ConnectionError):
            self._connection.send_bytes(setup)

    def send(self, method: str, *arguments: Any) -> None:
        """Call a method of the worker's object. `receive` gives the result."""
        with suppress(ConnectionError):  # `receive` reports the death
            self._connection.send_bytes(cloudpickle.dumps((method, arguments)))

    def receive(self) -> Any:
        if self._patience:
            self._await(self._patience)
        try:
            result = self._connection.recv()
        except (EOFError, OSError) as error:
            raise WorkerError(
                f"Worker {self.process.pid} died with exit code {self.process.wait()}."
            ) from error
        if isinstance(result, WorkerError):
            raise result
        return result

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def _await(self, seconds: float) -> None:
        # In short polls, so that time during which the whole job is suspended does not count.
        for polls in itertools.count(1):
            if self._connection.poll(_POLL_SECONDS):
                return
            HEARTBEAT.beat()
            if polls * _POLL_SECONDS >= seconds:
                self.process.kill()
                raise WorkerError(f"Worker {self.process.pid} hung for {seconds:g} s.")

    def close(self) -> None:
        self._connection.close()
        try:
            self.process.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class WorkerPool:
    """One object in this process and one in each worker, all made by `builders`."""

    def __init__(
        self,
        builders: Sequence[Callable[[], Any]],
        descriptors: Sequence[int] = (),
        patience_seconds: float | None = None,
    ) -> None:
        self._starters = [partial(Worker, b, descriptors, patience_seconds) for b in builders[1:]]
        self.workers: list[Worker] = []
        self.own: Any = None
        try:
            self.workers.extend(start() for start in self._starters)
            self.own = builders[0]()
        except BaseException:
            self.close()
            raise

    def call(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        """Call every object at once, each with its own argument."""
        for worker, argument in zip(self.workers, arguments[1:], strict=True):
            worker.send(method, argument)
        own = getattr(self.own, method)(arguments[0])
        return [own, *(worker.receive() for worker in self.workers)]

    def map(self, method: str, items: Sequence[Any]) -> list[Any]:
        """Share `items` out. `method` takes a list of them, and returns a result for each."""
        return interleaved(self.call(method, round_robin(items, len(self.workers) + 1)))

    def replace(self, index: int) -> Worker:
        self.workers[index].close()
        self.workers[index] = self._starters[index]()
        return self.workers[index]

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
        if hasattr(self.own, "close"):
            self.own.close()


def round_robin(items: Sequence[T], count: int) -> list[Sequence[T]]:
    return [items[first::count] for first in range(count)]


def interleaved(shares: Sequence[Sequence[T]]) -> list[T]:
    """The inverse of `round_robin`."""
    return [shares[i % len(shares)][i // len(shares)] for i in range(sum(map(len, shares)))]


def serve(descriptor: int) -> None:
    """Answer calls until the parent closes the connection, or dies."""
    # A scheduler signals every process of a job, and the parent needs its workers to save.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":  # a hung worker would never notice that its parent has gone
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    cv2.setNumThreads(0)
    connection = Connection(descriptor)
    held = None
    with suppress(EOFError, ConnectionError):
        setup = connection.recv_bytes()
        try:
            held = cloudpickle.loads(setup)()
            while True:
                method, arguments = connection.recv()
                connection.send(getattr(held, method)(*arguments))
        except Exception:
            # If it is the connection that failed, this send fails too and ends the worker.
            connection.send(WorkerError(f"A worker failed:\n{traceback.format_exc()}"))
    if held is not None and hasattr(held, "close"):
        held.close()
