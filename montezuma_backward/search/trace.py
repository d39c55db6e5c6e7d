"""Replay a way, for the passes that improve it."""

from typing import NamedTuple

from montezuma_backward.search.cells import is_worth_keeping, make_cells
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.console import Console
from montezuma_backward.search.ways import Way


class Moment(NamedTuple):
    cell: bytes
    score: float
    ram: bytes
    is_kept: bool = True  # whether a scout would report it


def trace(console: Console, config: SearchConfig, start: Way, actions: bytes) -> list[Moment]:
    """Entry n is the moment after n steps."""
    console.unpack(start.state)
    cells = make_cells(config)
    cells.begin(console, start.cell)
    moments = [Moment(start.cell, start.score, console.ram().tobytes())]
    for action in actions:
        rewards = console.step(action)
        score = moments[-1].score + sum(rewards)
        is_kept = any(rewards) or is_worth_keeping(console, config)
        moments.append(Moment(cells.read(console), score, console.ram().tobytes(), is_kept))
    return moments
