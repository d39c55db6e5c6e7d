"""The training thread's heartbeat, which the watchdog reads."""

from collections.abc import Iterator
from contextlib import contextmanager


class Heartbeat:
    beats = 0
    waits = 0

    def beat(self) -> None:
        self.beats += 1

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Time spent inside is another process's fault."""
        self.waits += 1
        try:
            yield
        finally:
            self.waits -= 1
            self.beat()


HEARTBEAT = Heartbeat()
