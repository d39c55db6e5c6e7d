"""Show a long job's progress: a live display on a terminal, plain lines anywhere else."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

_LINE_SECONDS = 10


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e10))))


class Display:
    def __init__(self) -> None:
        console = Console()
        self._live = Live(console=console, auto_refresh=False) if console.is_interactive else None
        self._next_line = 0.0

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def say(self, text: str) -> None:
        print(text, flush=True)

    def show(self, lines: Sequence[str], share_done: float) -> None:
        if self._live:
            bar = ProgressBar(1, share_done, width=60)
            self._live.update(Group(Text("\n".join(lines)), bar), refresh=True)
        elif time.monotonic() >= self._next_line:
            print(" | ".join(lines), flush=True)
            self._next_line = time.monotonic() + _LINE_SECONDS
