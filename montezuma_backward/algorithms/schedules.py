"""Settings that change as a run's budget is spent."""

from typing import NamedTuple


def linear_schedule(final_share: float, elapsed: float) -> float:
    """1 at first, `final_share` once `elapsed` is 1, and a straight line between."""
    return 1 + (final_share - 1) * min(elapsed, 1)


class ScheduleClock(NamedTuple):
    """Where a job takes the schedules up. Under a new budget they go on with no jump, and what
    is left of them is spread over what is left of it.
    """

    elapsed: float = 0.0
    spent: float = 0.0  # the share of the present budget that was gone by then

    def elapsed_at(self, spent: float) -> float:
        if self.spent >= 1:
            return self.elapsed
        rate = (1 - self.elapsed) / (1 - self.spent)
        return min(self.elapsed + rate * (spent - self.spent), 1.0)
