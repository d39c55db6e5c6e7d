"""A thread that ends the job when a rank hangs, or when a stop is taking too long."""

import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import NoReturn, Self

from montezuma_backward.errors import UserError
from montezuma_backward.runtime.heartbeat import HEARTBEAT
from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.signals import STOP_SIGNALS, in_main_thread

_TICK_SECONDS = 0.5
STOP_SECONDS = 8
STOP_VARIABLE = "MONTEZUMA_BACKWARD_STOP_SECONDS"


def _stop_seconds() -> int:
    """It is the launch script that knows how long its scheduler waits."""
    text = os.environ.get(STOP_VARIABLE) or str(STOP_SECONDS)
    if not text.isdecimal():
        raise UserError(f"{STOP_VARIABLE} is {text!r}. Give a whole number of seconds.")
    return int(text)


class Watchdog:
    """Each rank watches its own training thread, and listens for the rank before it.

    It counts its own ticks and not the clock's, so a job that is suspended whole carries on.
    """

    def __init__(self, world: World, limit_seconds: float) -> None:
        self._world, self._limit = world, limit_seconds
        self._stop_seconds = world.on_first_rank(_stop_seconds)
        self._ring = world.ring()
        # Start-up is not timed: replaying a long demo can take any time.
        self.timing = False
        # If set, a stop signal that is not obeyed in time calls it and ends the job.
        self.on_slow_stop: Callable[[], None] | None = None
        # If set, a stop signal calls it at once, whatever the training thread is doing.
        self.on_stop: Callable[[], None] | None = None
        self._done, self._watched = False, threading.get_ident()
        self._signal_reader, self._signal_writer = socket.socketpair()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        # Python runs a handler only when the main thread is back from MPI or torch.
        self._signal_writer.setblocking(False)
        if in_main_thread():
            self._wakeup_before = signal.set_wakeup_fd(self._signal_writer.fileno())
        self._thread.start()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if in_main_thread():
            signal.set_wakeup_fd(self._wakeup_before)
        self._done = True
        self._signal_writer.close()
        self._thread.join()
        self._signal_reader.close()
        if self._ring and error is None:
            self._ring.close()

    def _watch(self) -> None:
        beats, stuck, silent, stop_at = HEARTBEAT.beats, 0.0, 0.0, float("inf")
        while not self._done:
            if select.select([self._signal_reader], [], [], _TICK_SECONDS)[0]:
                if set(self._signal_reader.recv(64)) & set(STOP_SIGNALS):
                    stop_at = min(stop_at, time.monotonic() + self._stop_seconds)
                    if self.on_stop:
                        self.on_stop()
                continue
            if time.monotonic() > stop_at and (on_slow_stop := self.on_slow_stop):
                on_slow_stop()
                self._end(0)
            excused = HEARTBEAT.waits or not self.timing or HEARTBEAT.beats != beats
            beats, stuck = HEARTBEAT.beats, 0.0 if excused else stuck + _TICK_SECONDS
            if stuck > self._limit:
                main = sys._current_frames()[self._watched]
                place = "".join(traceback.format_stack(main, 8)).rstrip()
                self._fail(self._world.rank, socket.gethostname(), "made no progress", place)
            if self._ring:
                silent = 0.0 if self._ring.heard() else silent + _TICK_SECONDS
                if silent > self._limit:
                    self._fail(self._ring.before, self._ring.host_before, "not answered", "")

    def _fail(self, rank: int, host: str, fault: str, place: str) -> NoReturn:
        print(
            f"Error: Rank {rank} on {host} has {fault} for {self._limit:g} s, so the job ends. "
            "Resume it with run_dir=. If that rank was only slow, raise health.rank_seconds.",
            *([f"It was here:\n{place}"] if place else []),
            sep="\n",
            file=sys.stderr,
        )
        self._end(1)

    def _end(self, code: int) -> NoReturn:
        sys.stdout.flush()
        sys.stderr.flush()
        self._world.abort(code)
        os._exit(code)
