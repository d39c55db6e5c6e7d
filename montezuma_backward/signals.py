"""The signals that ask a long job to save and stop."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


@contextmanager
def stop_requests() -> Iterator[Event]:
    """Inside, a stop signal only sets the event."""
    asked = Event()
    with ExitStack() as handlers:
        for number in STOP_SIGNALS:
            before = signal.signal(number, lambda *_: asked.set())
            handlers.callback(signal.signal, number, before)
        yield asked
