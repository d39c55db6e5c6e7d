"""The steps of a demo that an agent is asked to follow."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from montezuma_backward.config import TrackingConfig
from montezuma_backward.curriculum.score_trace import last_start_of, lowest_nearby
from montezuma_backward.envs.replay import Replay, StateMatcher
from montezuma_backward.errors import UserError

_SHORTEST_LOOP_STEPS = 4
BURST_STEPS = 16  # rewards closer than this are one event, such as a bonus that is counted out
_CAUSE_STEPS = 12  # a reward may come this long after its cause, such as a shot or a lit fuse
_PENALTY_FRAMES = 96  # how far from the demo's penalty an agent may take the same
_LONGEST_LOOP_STEPS = 2000  # keeps the search for loops linear in the demo's length


def erase_loops(steps: Sequence[int], last_visit: Callable[[int], int]) -> Iterator[int]:
    """Walk along `steps`, and from each jump to the last one that is in the same state."""
    reached = -1
    for step in steps:
        if step > reached:
            yield (reached := last_visit(step))


def without_loops(matcher: StateMatcher, gains: np.ndarray, lives: np.ndarray) -> np.ndarray:
    """The demo's steps, less the loops in which it neither gains a reward nor loses a life.

    A policy without memory cannot be taught to go two ways from one place. A loop that ends just
    before a gain stays too, as it may have caused that.
    """

    def last_visit(step: int) -> int:
        next_gain = int(np.searchsorted(gains, gains[step], "right"))
        end = next_gain - _CAUSE_STEPS * (next_gain < len(gains))
        later = np.arange(step + _SHORTEST_LOOP_STEPS, min(end, step + _LONGEST_LOOP_STEPS))
        visits = later[matcher.revisits(step, later) & (lives[later] == lives[step])]
        return int(visits[-1]) if visits.size else step

    return np.array([0, *erase_loops(range(1, len(gains)), last_visit)])


def needed_gains(
    matcher: StateMatcher, steps: np.ndarray, gains: np.ndarray, reach: int
) -> np.ndarray:
    """For each waypoint, the sum of the gains so far that an agent may not leave out.

    Those are the ones that the route turns round for: without them, the turn could be cut short.
    One that lies on the way, such as an enemy shot in passing, is the agent's own choice.
    """

    def turns_at(waypoint: int) -> bool:
        before = steps[max(waypoint - reach, 0) : max(waypoint - 1, 0)]
        after = steps[waypoint : waypoint + reach + 1]
        is_unknown = not matcher.usable[np.concatenate([before, after])].all()
        return is_unknown or any(matcher.revisits(step, after).any() for step in before.tolist())

    rewards = np.diff(gains, prepend=0)
    rewarded = np.flatnonzero(rewards)
    firsts = rewarded[np.diff(steps[rewarded], prepend=-BURST_STEPS) >= BURST_STEPS]
    is_needed = np.isin(np.arange(len(steps)), [*filter(turns_at, firsts.tolist())])
    return np.cumsum(rewards * is_needed)


def worst_penalties(rewards: np.ndarray, frames_per_step: int) -> np.ndarray:
    """For each frame, the most that a step may cost: as much as one of the demo's near there.

    Half of the demo's worst is allowed anywhere. More is not, as a thief who finds nothing to
    steal in one place may take an item in another.
    """
    costs = np.convolve(rewards.clip(max=0), np.ones(frames_per_step))
    return np.minimum(lowest_nearby(costs, _PENALTY_FRAMES), costs.min() / 2)


class Route:
    """Entry i of each array describes waypoint i. One route serves any number of environments."""

    def __init__(self, replay: Replay, matcher: StateMatcher, config: TrackingConfig) -> None:
        self.replay, self.matcher, self.config = replay, matcher, config
        skip = replay.frames_per_step
        frames = np.arange(0, last_start_of(replay) + 1, skip)
        gains = np.concatenate([[0], replay.demo.rewards.clip(min=0).cumsum()])
        self.total_gains = float(gains[-1])
        self.steps = np.arange(len(frames))
        if config.skip_loops:
            self.steps = without_loops(matcher, gains[frames], replay.lives[frames])
        self.frames = frames[self.steps]
        self.gains = gains[self.frames]
        self.worst_penalties = worst_penalties(replay.demo.rewards, skip)[self.frames]
        usable = np.flatnonzero(matcher.usable[self.steps])
        if not usable.size:
            raise UserError(
                "Nothing on the demo's screen answers to its actions, so it cannot be tracked. "
                "Name RAM in tracking.fields, or set tracking.enabled=false."
            )
        self.lookahead = max(config.lookahead_frames // skip, 1)
        # Waypoints that cannot be recognised do not use up the lookahead.
        furthest = np.searchsorted(usable, np.arange(len(self.steps)), "right") + self.lookahead - 1
        self.furthest = np.append(usable, len(self.steps) - 1)[furthest.clip(max=len(usable))]
        self.needed = needed_gains(matcher, self.steps, self.gains, self.lookahead)
        self.patience = config.patience_frames + self.frames[self.furthest] - self.frames

    def frames_with_loops(self, longest_frames: int) -> np.ndarray:
        """The route's frames, and those of the demo's short loops: mostly waits for a safe time."""
        every = np.arange(0, self.frames[-1] + 1, self.replay.frames_per_step)
        following = np.searchsorted(self.frames, every)
        gaps = np.diff(self.frames, prepend=0)[following]
        return every[(self.frames[following] == every) | (gaps <= longest_frames)]

    def waypoint_at(self, frame: int) -> int:
        """The last waypoint not after `frame`."""
        return int(np.searchsorted(self.frames, frame, "right")) - 1
