"""Remove the changes of action that make no difference to the game."""

from collections.abc import Callable, Sequence
from itertools import groupby

from montezuma_backward.search.console import Console
from montezuma_backward.search.trace import Moment
from montezuma_backward.search.ways import Way

_REJOIN_STEPS = 8


def smoothed(
    console: Console,
    start: Way,
    actions: bytes,
    moments: Sequence[Moment],
    hurry: Callable[[], bool],
) -> bytes:
    """Give each run of one action to a neighbouring action, where the RAM soon agrees again.

    `moments` are those of `actions`. The timing is kept, so all that follows stays as it was.
    """

    def rejoins(state: bytes, score: float, first: int, run: bytes) -> bool:
        console.unpack(state)
        after = first + len(run)
        for step, action in enumerate(run + actions[after : after + _REJOIN_STEPS], first + 1):
            score += sum(console.step(action))
            if step >= after and (score, console.ram().tobytes()) == moments[step][1:3]:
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
        console.unpack(state)
        score += sum(sum(console.step(chosen)) for chosen in run)
        result, state = result + run, console.pack()
    return result
