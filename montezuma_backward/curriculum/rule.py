"""The rule that moves the starting point, as pure functions of counts. Places are in steps."""

import numpy as np

POOL_EPISODES = 8


def pooled_rates(episodes: np.ndarray, successes: np.ndarray) -> np.ndarray:
    """A success rate for each start, from pools of neighbours with `POOL_EPISODES` in all.

    With many episodes each start is its own pool. Starts before the first that was tried, or
    after the last, get 0: a rate is spread between evidence, never beyond it.
    """
    rates = np.zeros(len(episodes))
    tried = np.flatnonzero(episodes)
    if not tried.size:
        return rates
    first = tried[0]
    for last in tried:
        pool = slice(first, last + 1)
        total = episodes[pool].sum()
        if total >= POOL_EPISODES or last == tried[-1]:
            rates[pool] = successes[pool].sum() / total
            first = last + 1
    return rates


def next_edge(
    episodes: np.ndarray,
    successes: np.ndarray,
    edge: int,
    window: int,
    threshold: float,
    retreat: int,
) -> int:
    """The earliest start s at which sum(rate[t] for t <= s) >= threshold * window.

    The sum begins at the window's early edge. Where that lies before 0, the missing starts count
    as start 0, which is where their episodes begin. If no start up to `edge + retreat` reaches the
    sum, that is the answer. The counts have one entry for every start of the demo.
    """
    early, late = edge - window + 1, min(edge + retreat, len(episodes) - 1)
    span = slice(max(early, 0), late + 1)
    rates = np.pad(pooled_rates(episodes[span], successes[span]), (max(-early, 0), 0), "edge")
    reached = np.flatnonzero(np.cumsum(rates) >= threshold * window - 1e-9)
    return max(early + int(reached[0]), 0) if reached.size else late
