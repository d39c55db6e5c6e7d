"""Replay a trajectory, and remove the changes of action that make no difference to the game."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.search.cells import is_worth_keeping, make_cells
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.rollouts import STEP_FRAMES


class TracedStep(NamedTuple):
    cell: bytes
    score: float
    ram: bytes
    is_kept: bool = True  # whether a rollout would report it


def trace(
    emulator: Emulator, config: SearchConfig, start: Entry, actions: bytes
) -> list[TracedStep]:
    """Item n is the moment after n steps."""
    emulator.unpack(start.state)
    cells = make_cells(config)
    cells.begin(emulator, start.cell)
    traced = [TracedStep(start.cell, start.score, emulator.ram().tobytes())]
    for action in actions:
        rewards = emulator.hold(action, STEP_FRAMES)
        score = traced[-1].score + sum(rewards)
        is_kept = any(rewards) or is_worth_keeping(emulator, config)
        traced.append(TracedStep(cells.read(emulator), score, emulator.ram().tobytes(), is_kept))
    return traced


_REJOIN_STEPS = 8


def smoothed(
    emulator: Emulator,
    start: Entry,
    actions: bytes,
    traced: Sequence[TracedStep],
    hurry: Callable[[], bool],
) -> bytes:
    """Give each run of one action to a neighbouring action, where the RAM soon agrees again.

    `traced` is the trace of `actions`. The timing is kept, so all that follows stays as it was.
    """

    def rejoins(state: bytes, score: float, first: int, run: bytes) -> bool:
        emulator.unpack(state)
        after = first + len(run)
        for step, action in enumerate(run + actions[after : after + _REJOIN_STEPS], first + 1):
            score += sum(emulator.hold(action, STEP_FRAMES))
            if step >= after and (score, emulator.ram().tobytes()) == traced[step][1:3]:
                return True
        return False

    result, state, score = b"", start.state, start.score
    for action, group in groupby(actions):
        if hurry():
            return actions
        first, length = len(result), len(list(group))
        neighbours = dict.fromkeys(result[-1:] + actions[first + length : first + length + 1])
        trials = () if action in neighbours else (bytes([other]) * length for other in neighbours)
        kept = bytes([action]) * length
        run = next((run for run in trials if rejoins(state, score, first, run)), kept)
        emulator.unpack(state)
        score += sum(sum(emulator.hold(chosen, STEP_FRAMES)) for chosen in run)
        result, state = result + run, emulator.pack()
    return result
