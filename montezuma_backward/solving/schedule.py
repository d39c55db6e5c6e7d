"""How `solve` spends its budget, and what it tries in each round. These are pure functions."""

from typing import Literal, NamedTuple

_ROUND_ENDS = (0.35, 0.6, 0.8)  # as shares of the budget
_SHORTEST_ROUND = 0.1
# Each round's search begins a new archive, and a short one only finds the old ground again.
_MIN_ROUND_FRAMES, _MIN_ROUND_SECONDS = 1_500_000, 300
FIRST_SEARCH_SHARE, LATER_SEARCH_SHARE = 0.35, 0.3  # of a round; shortening comes on top
_FIRST_FAILURE_COST, _LAST_FAILURE_COST = 0.5, 2.0
_LAST_NEXT_LIFE_SHARE, _LAST_STALL_COST = 0.7, 3.5
_IMPROVEMENT = 0.05
_NEAR_DEMO = 0.4  # the share of the demo's score that may be missing
_MISSING_PER_BUDGET_LEFT = 0.6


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


def failure_cost(share_spent: float) -> float:
    """Cheap while the agent learns the way, and then dear enough that it would rather wait."""
    return _FIRST_FAILURE_COST + (_LAST_FAILURE_COST - _FIRST_FAILURE_COST) * min(share_spent, 1)


def spare_life_keys(share_spent: float) -> dict[str, float]:
    """Once it knows the way, an agent should risk a life rather than stall, and use the next."""
    share = min(share_spent, 1)
    return {
        "tracking.next_life_share": _LAST_NEXT_LIFE_SHARE * share,
        "reward.stall": _LAST_STALL_COST * share,
    }


class Plan(NamedTuple):
    # `on` searches on from the demo and the agent's play, and `anew` from the agent's play alone.
    search: Literal["on", "anew"] | None = "on"
    follows_route: bool = True


def has_improved(score: float, before: float | None) -> bool:
    return before is None or score > before + _IMPROVEMENT * abs(before)


def is_better_demo(score: float, frames: int, last_score: float, last_frames: int) -> bool:
    """A few points more do not pay for a longer route, which is harder to learn."""
    return has_improved(score, last_score) or (score > last_score and frames <= last_frames)


def is_near(score: float, demo_score: float, missing: float = _NEAR_DEMO) -> bool:
    return score >= demo_score - missing * abs(demo_score)


def has_new_ground(demo_score: float, score: float) -> bool:
    """Whether a new demo is so far ahead of the agent that training should follow its route."""
    return not is_near(score, demo_score, _NEAR_DEMO / 2)


def next_plan(
    last: Plan, score: float | None, before: float | None, demo_score: float, share_spent: float
) -> Plan:
    """Keep what helps. `score` is the agent's after the `last` round, and `before` its mark."""
    if score is None:
        return Plan(None, last.follows_route)
    improved = has_improved(score, before)
    if score > demo_score:
        return Plan("on", follows_route=False)
    if is_near(score, demo_score):
        # A better demo pays only if frames are left to learn it, after the rest of this one.
        has_time = is_near(score, demo_score, _MISSING_PER_BUDGET_LEFT * (1 - share_spent))
        # Where rewards are sparse, an agent unlearns on reward alone what the route has taught it.
        return Plan("on" if has_time else None, last.follows_route or not improved)
    if improved:
        return Plan(None, last.follows_route)
    if last.follows_route and last.search != "anew":
        return Plan("anew", follows_route=True)
    return Plan(None, not last.follows_route)
