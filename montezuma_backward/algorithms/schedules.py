"""Settings that change as a run's budget is spent."""

from typing import NamedTuple


def linear_schedule(final_share: float, progress: float) -> float:
    """1 at first, `final_share` once `progress` is 1, and a straight line between."""
    return 1 + (final_share - 1) * min(progress, 1)


def adapted_share(share: float, kl: float, target_kl: float | None) -> float:
    """Of the step size: share * sqrt(target_kl / kl), by a factor of 1.5 at most, and up to 1."""
    if target_kl is None:
        return share
    factor = min(max((target_kl / max(kl, 1e-12)) ** 0.5, 1 / 1.5), 1.5)
    return min(max(share * factor, 1e-3), 1.0)


class ScheduleClock(NamedTuple):
    """Where a job takes the schedules up. Under a new budget they go on with no jump, and what
    is left of them is spread over what is left of it.
    """

    progress: float = 0.0
    spent: float = 0.0  # the share of the present budget that was gone by then

    def progress_at(self, spent: float) -> float:
        if self.spent >= 1:
            return self.progress
        rate = (1 - self.progress) / (1 - self.spent)
        return min(self.progress + rate * (spent - self.spent), 1.0)
