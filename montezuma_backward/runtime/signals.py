"""The signals that ask a long job to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


def in_main_thread() -> bool:
    """Only that one can handle signals."""
    return threading.current_thread() is threading.main_thread()


class StopRequest(threading.Event):
    number: int | None = None  # of the signal

    def handle(self, number: int, _: object) -> None:
        self.number = number
        self.set()


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    """Inside, a stop signal only sets the event."""
    request = StopRequest()
    with ExitStack() as handlers:
        for number in STOP_SIGNALS if in_main_thread() else ():
            handlers.callback(signal.signal, number, signal.signal(number, request.handle))
        yield request
