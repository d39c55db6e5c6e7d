"""How `solve` spends its budget, and what it tries in each round. These are pure functions."""

from typing import Literal, NamedTuple

_ROUND_ENDS = (0.35, 0.6, 0.8)  # as shares of the budget
_SHORTEST_ROUND = 0.1
# Each round's search begins a new archive, and a short one only finds the old ground again.
_MIN_ROUND_FRAMES, _MIN_ROUND_SECONDS = 1_500_000, 300
FIRST_SEARCH_SHARE, LATER_SEARCH_SHARE = 0.35, 0.3  # of a round; shortening comes on top
# From the start of the budget to its end. A failure is cheap while the agent learns the way, and
# then dear enough that it would rather wait.
_RAMPS = {"reward.failure": (0.5, 2.0)}
# Once it knows the way, an agent should risk a life rather than stall, and use the next.
_RAMPS_WITH_LIVES = {"tracking.next_life_share": (0.0, 0.7), "reward.stall": (0.0, 3.5)}
_IMPROVEMENT = 0.05
_NEAR_DEMO = 0.4  # the share of the demo's score that may be missing
_FRAMES_PER_NEW_FRAME = 2000  # of the budget, to learn one more frame of a route
# What the budget left must be able to teach, in lengths of the demo.
_TO_EXTEND, _TO_BRANCH = 0.5, 1.25


class Spent(NamedTuple):
    frames: int = 0
    seconds: float = 0.0

    def plus(self, frames: int, seconds: float) -> "Spent":
        return Spent(self.frames + frames, self.seconds + seconds)


class Budget(NamedTuple):
    frames: int | None
    seconds: float | None

    def share(self, spent: Spent) -> float:
        """Of whichever limit is nearer."""
        return max(used / limit for used, limit in zip(spent, self, strict=True) if limit)

    def learnable_frames(self, spent: Spent) -> int:
        """How much longer a route the rest of the budget can teach."""
        return max(round(spent.frames * (1 / self.share(spent) - 1) / _FRAMES_PER_NEW_FRAME), 0)

    def stage_keys(self, share: float) -> dict[str, float | None]:
        """The budget of a stage that may spend that share."""
        return {
            "total_frames": self.frames and max(round(share * self.frames), 1),
            "max_minutes": self.seconds and max(share * self.seconds / 60, 1e-4),
        }

    def round_end(self, began: Spent) -> float:
        """The share of the budget at which a round that began there ends."""
        shortest = max(self.share(Spent(_MIN_ROUND_FRAMES, _MIN_ROUND_SECONDS)), _SHORTEST_ROUND)
        fitting = (
            end for end in _ROUND_ENDS if self.share(began) + shortest <= end <= 1 - shortest
        )
        return next(fitting, 1.0)


def route_keys(share_spent: float, has_lives: bool) -> dict[str, float]:
    """For a round along the route that begins there."""
    ramps, share = _RAMPS | (_RAMPS_WITH_LIVES if has_lives else {}), min(share_spent, 1)
    return {key: first + (last - first) * share for key, (first, last) in ramps.items()}


class Plan(NamedTuple):
    # `on` searches on from the demo and the agent's play, and `anew` from the agent's play alone.
    # `branch` leaves the demo at an early reward.
    search: Literal["on", "anew", "branch"] | None = "on"
    follows_route: bool = True


def has_improved(score: float, before: float | None) -> bool:
    return before is None or score > before + _IMPROVEMENT * abs(before)


def is_near(score: float, demo_score: float, missing: float = _NEAR_DEMO) -> bool:
    return score >= demo_score - missing * abs(demo_score)


def has_new_ground(demo_score: float, score: float) -> bool:
    """Whether a new demo is so far ahead of the agent that training should follow its route."""
    return not is_near(score, demo_score, _NEAR_DEMO / 2)


def next_plan(
    last: Plan,
    score: float | None,
    before: float | None,
    demo_score: float,
    learnable: float,
    is_dead_end: bool = False,
) -> Plan:
    """Keep what helps. `score` is the agent's after the `last` round, and `before` its mark.

    `learnable` is what the budget left can teach, in lengths of the demo.
    """
    if score is None:
        return Plan(None, last.follows_route)
    improved = has_improved(score, before)
    if score > demo_score:
        return Plan("on", follows_route=False)
    if is_dead_end and learnable >= _TO_BRANCH and last.search != "branch":
        return Plan("branch", follows_route=True)
    if is_near(score, demo_score):
        # Where rewards are sparse, an agent unlearns on reward alone what the route has taught it.
        return Plan("on" if learnable >= _TO_EXTEND else None, last.follows_route or not improved)
    if improved:
        return Plan(None, last.follows_route)
    if last.follows_route and last.search != "anew":
        return Plan("anew", follows_route=True)
    return Plan(None, not last.follows_route)
