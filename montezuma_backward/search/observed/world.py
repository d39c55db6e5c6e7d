"""Search the world of one seed: return to a rarely seen state, and hold random actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.hazards import is_race
from montezuma_backward.demos.stepping import name_of
from montezuma_backward.envs.simulator import Env
from montezuma_backward.envs.tasks.goal import Goal, said_success
from montezuma_backward.search.observed import cells

MAX_ENTRIES, MAX_BYTES = 20_000, 500_000_000
_MAX_VISITS = 20_000  # a sample of the observations so far, by which cells are rare
_ROLLOUTS, _ACTIONS = 24, 5  # in a round, and in a rollout
_HOLDS_PER_EPISODE, _DEFAULT_HOLD, _DEFAULT_LIMIT = 25, 4, 1000
_OVERTIME = 2  # a way that takes this many time limits can still be shortened
_MIN_SHORTENING_FRAMES, _LONGEST_SHORTENING = 2000, 3
# An ending that pays nothing may be a death. It is taken for the goal only if none pays by then.
_RACE_FRAMES = 30_000


@dataclass(slots=True, eq=False)
class Path:
    """A linked list of held actions, so that paths that begin alike share memory."""

    earlier: "Path | None" = None
    action: Any = None
    rewards: tuple[float, ...] = ()
    steps: int = 0
    score: float = 0.0
    gains: float = 0.0  # the positive rewards alone: a cost of moving must not favour standing

    def played(self) -> tuple[np.ndarray, np.ndarray]:
        """The actions and the rewards from the start."""
        parts, path = [], self
        while path.earlier:
            parts.append(path)
            path = path.earlier
        actions = [part.action for part in parts[::-1] for _ in part.rewards]
        return np.array(actions), np.array([r for part in parts[::-1] for r in part.rewards])


@dataclass(slots=True, eq=False)
class Entry:
    path: Path
    point: np.ndarray  # what its cells are made from
    state: Any
    random_state: Any  # with it, a noisy environment replays too
    tries: int = 0


class WorldSearch:
    """`best` is the shortest path to the goal or, while there is none, the highest score."""

    def __init__(self, env: Env, seed: int) -> None:
        self._env, self.seed, self._random = env, seed, np.random.default_rng(seed)
        stock: Any = env.unwrapped
        limit = (stock.spec and stock.spec.max_episode_steps) or getattr(stock, "max_steps", None)
        self.limit = int(limit or _DEFAULT_LIMIT)
        self._longest_hold = max(limit // _HOLDS_PER_EPISODE, 1) if limit else _DEFAULT_HOLD
        # A force needs time to move anything, and a discrete action often does its work at once.
        self._hold_power = 1 if isinstance(env.action_space, gym.spaces.Box) else 3
        self._save_state = env.get_wrapper_attr("save_state")
        self.frames, self.best, self._solved_at = 0, Path(), 0
        self._is_whole = self._finishes_race = False
        start = self._entry(Path(), env.reset(seed=seed)[0])
        self._most = min(MAX_ENTRIES, MAX_BYTES // len(cloudpickle.dumps(start.state)))
        # One whole episode shows what observations are like, and gives a score to beat.
        self.entries = [start, *self._rollout(start, self.limit, self.limit)]
        self._first_steps, self._ends_at_random = self.frames, self._finishes_race
        points = np.array([entry.point for entry in self.entries])
        if points.ndim > 2 or (points == points.round()).all():
            self._is_whole = True
            for entry in self.entries:
                entry.point = cells.fingerprint(entry.point)
        self._visits = np.array([entry.point for entry in self.entries])

    @property
    def solved(self) -> bool:
        return bool(self._solved_at)

    @property
    def shortened(self) -> bool:
        """It goes on after the goal for as long again, or longer if the path is over the limit."""
        if not self.solved:
            return self._finishes_race and self.frames >= _RACE_FRAMES and bool(self.demo({}))
        factor = _LONGEST_SHORTENING if self.best.steps > self.limit else 1
        wanted = max(factor * self._solved_at, _MIN_SHORTENING_FRAMES)
        return self.best.steps == 1 or self.frames - self._solved_at >= wanted

    def demo(self, options: dict[str, Any]) -> Demo | None:
        actions, rewards = self.best.played()
        # An ending that has never come sooner than at random is the environment's own time limit.
        is_timeout = self._ends_at_random and self.best.steps == self._first_steps
        if not (self.solved or self.best.gains or (is_race(rewards) and not is_timeout)):
            return None
        name, origin = name_of(self._env), "found by a search with cells from observations"
        return Demo(name, actions, rewards, origin=origin, seed=self.seed, options=options)

    def play_round(self) -> None:
        longest = self.best.steps - 1 if self.solved else _OVERTIME * self.limit
        weights = self._weigh(longest)
        chosen = self._random.choice(len(weights), _ROLLOUTS, p=weights)
        starts = [self.entries[row] for row in chosen]
        found = [new for start in starts for new in self._rollout(start, _ACTIONS, longest)]
        self.entries += found
        self._visits = np.vstack([self._visits, *(entry.point for entry in starts + found)])
        if len(self._visits) > _MAX_VISITS:
            self._visits = self._random.permutation(self._visits)[: _MAX_VISITS * 3 // 4]

    def _weigh(self, longest: int) -> np.ndarray:
        """Keep only the entries that are the best of some cell, and return their chances."""
        start, *others = self.entries
        ranked = sorted(
            (entry for entry in others if entry.path.steps < longest),
            key=lambda entry: (-entry.path.gains, entry.path.steps),
        )
        ranked.insert(0, start)
        points = np.vstack([[entry.point for entry in ranked], self._visits])
        if self._is_whole:
            numbers = cells.exact_cells(points)
        else:
            numbers = cells.grid_cells(points, np.random.default_rng(self.seed))
        weights = cells.rarities(numbers[: len(ranked)], numbers[len(ranked) :])
        kept = np.union1d(0, np.argsort(-weights)[: min(np.count_nonzero(weights), self._most)])
        self.entries = [ranked[row] for row in kept]
        steps, tries = np.array([(entry.path.steps, entry.tries) for entry in self.entries]).T
        return cells.selection_probabilities(weights[kept], steps, tries)

    def _entry(self, path: Path, observation: np.ndarray) -> Entry:
        point = cells.fingerprint(observation) if self._is_whole else observation
        return Entry(path, point, self._save_state(), self._env.np_random.bit_generator.state)

    def _rollout(self, start: Entry, actions: int, longest: int) -> Iterator[Entry]:
        env, path = self._env, start.path
        start.tries += 1
        env.reset()  # for wrappers that count steps
        env.get_wrapper_attr("restore_state")(start.state)
        env.np_random.bit_generator.state = start.random_state
        for _ in range(actions):
            hold = 1 + int(self._longest_hold * self._random.random() ** self._hold_power)
            last = min(self.limit, longest) if path.steps < self.limit else longest
            action, rewards = self._action(), []
            for _ in range(min(hold, last - path.steps)):
                observation, reward, terminated, truncated, info = env.step(action)
                rewards.append(float(reward))
                if (said := said_success(info)) or terminated or truncated:
                    break
            if not rewards:
                return
            self.frames += len(rewards)
            gains = path.gains + sum(max(reward, 0) for reward in rewards)
            totals = (path.steps + len(rewards), path.score + sum(rewards), gains)
            path = Path(path, action, tuple(rewards), *totals)
            self._judge(path, terminated, truncated, said)
            if said or terminated or truncated:
                return
            yield self._entry(path, observation)

    def _judge(self, path: Path, terminated: bool, truncated: bool, said: bool | None) -> None:
        goal = Goal.of_episode(path.played()[1], terminated, said) if said or terminated else None
        if goal and goal.is_final and (said or path.rewards[-1] > 0):
            if not self.solved or path.steps < self.best.steps:
                self.best, self._solved_at = path, self._solved_at or self.frames
        elif not self.solved and said is None and path.steps <= self.limit:
            # Where time costs points, only a whole episode has a score to compare.
            counts = terminated or truncated or path.steps == self.limit or path.score > 0
            if counts and (not self.best.steps or path.score > self.best.score):
                self.best, self._finishes_race = path, bool(goal and goal.is_final)

    def _action(self) -> Any:
        space = self._env.action_space
        if not isinstance(space, gym.spaces.Box):
            return int(self._random.integers(gym.spaces.flatdim(space)))
        low, high = (np.nan_to_num(ends, posinf=1, neginf=-1) for ends in (space.low, space.high))
        # A third of the numbers are at a bound: full force gets furthest.
        share = self._random.uniform(-0.25, 1.25, space.shape).clip(0, 1)
        return (low + share * (high - low)).astype(space.dtype)
