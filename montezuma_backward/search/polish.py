"""Turn a found trajectory into a demo that is easy to learn."""

from collections.abc import Sequence
from threading import Event

import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.runtime.display import Display
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.entries import Entry
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.rollouts import STEP_FRAMES
from montezuma_backward.search.shorten import Waypoints, shortened
from montezuma_backward.search.smooth import TracedStep, smoothed, trace
from montezuma_backward.search.start import Start

_JOIN_STEPS = 32  # of a known plan, which may change to suit what follows
_HEAD_START = 0.25  # of shortening's frames; the rest are allowed as it gets along the route


def _shared_steps(first: bytes, second: bytes) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((step for step, (a, b) in pairs if a != b), min(len(first), len(second)))


class Polisher:
    """Shortening may use as many frames as the search did. After a stop signal nothing is tried.

    A shorter play is taken if it makes `enough` of the gains, as a share.
    """

    def __init__(
        self,
        config: ExploreConfig,
        start: Start,
        pool: RolloutPool,
        searched_frames: int,
        stop: Event,
        display: Display,
        enough: float = 1.0,
    ) -> None:
        self._config, self._start, self._pool, self._enough = config, start, pool, enough
        self._searched_frames, self._stop, self._display = searched_frames, stop, display
        self._policy = RandomPolicy(start.emulator, config.search, config.seed)
        self._frames_before = pool.frames + start.emulator.frames_held
        self.warnings: list[str] = []

    @property
    def frames(self) -> int:
        return self._pool.frames + self._start.emulator.frames_held - self._frames_before

    def demo(self, entry: Entry, known: Sequence[bytes] = ()) -> Demo:
        """The part that it shares with one of the `known` plans is not shortened again."""
        whole = self._polished(entry, known)
        # A rollout cannot know that a key was taken before. The user's own part stays as it is.
        if self._start.demo.frames < (demo := whole.before_endless_rewards()).frames < whole.frames:
            self.warnings.append(
                f"The demo is cut at frame {demo.frames:,}: its next reward comes from a bug in "
                "the game that pays for ever. Search on with it as from_demo=."
            )
            return demo
        return whole

    def _polished(self, entry: Entry, known: Sequence[bytes]) -> Demo:
        # A changed trajectory hardly ever shows the same screens, so only RAM cells can guide it.
        if self._config.shorten and self._pool.config.cells == "ram" and not self._stop.is_set():
            entry = self._shorter(entry, known)
        actions, start = entry.useful_actions(), self._start
        if not self._stop.is_set():
            traced = self._trace(actions)
            smooth = smoothed(start.emulator, start.entry, actions, traced, self._stop.is_set)
            # RAM is nearly all of the console's state, but not quite.
            if (demo := self._replayed(smooth)).score >= entry.score:
                return demo
        if (demo := self._replayed(actions)).score < entry.score:
            self.warnings.append(
                f"A trajectory to {entry.score:,.10g} points gives only {demo.score:,.10g} when "
                "replayed: this game's states do not always restore exactly. Try another seed "
                "and out=."
            )
        return demo

    def _trace(self, actions: bytes) -> list[TracedStep]:
        return trace(self._start.emulator, self._pool.config, self._start.entry, actions)

    def _after(self, actions: bytes) -> Entry:
        """The last entry that those actions pass."""
        start = self._start.entry
        passed = next(self._pool.play([(start, actions)])) if actions else []
        return next((entry for entry in reversed(passed) if entry.state), start)

    def _shorter(self, entry: Entry, known: Sequence[bytes]) -> Entry:
        def give_up(done: float) -> bool:
            line = f"shortening {entry.useful_steps * STEP_FRAMES:,} frames of play: {done:.0%}"
            self._display.show([line], done)
            allowed = min(_HEAD_START + done, 1) * self._searched_frames
            return self._stop.is_set() or self.frames > allowed

        actions = entry.useful_actions()
        shared = max((_shared_steps(actions, plan) for plan in known), default=0)
        first = self._after(actions[: max(shared - _JOIN_STEPS, 0)])
        area_bytes = make_cells(self._pool.config).area_bytes
        traced = self._trace(actions)[first.steps :]
        if not self._config.search.by_score:  # then a detour for points is a loop like any other
            traced = [step._replace(score=0) for step in traced]
        route = Waypoints(traced, self._config.search.time_bytes, area_bytes)
        spare, rest = (1 - self._enough) * abs(entry.score - first.score), actions[first.steps :]
        new = shortened(first, rest, route, self._pool, self._policy, give_up, spare)
        if new.cost >= entry.cost or not new.useful_steps:
            return entry
        stage = entry.stage if self._enough == 1 else first.stage
        has_enough = new.stage >= stage and new.score >= entry.score - spare
        as_good = has_enough or new.stage > entry.stage
        return new if as_good or self._config.is_goal(new.stage, new.score) else entry

    def _replayed(self, actions: bytes) -> Demo:
        start = self._start
        origin = (
            f"found by explore with {self._config.search.cells} cells, seed {self._config.seed}, "
            f"in {self._searched_frames:,} frames"
        )
        if start.demo.frames:
            origin += f", from frame {start.demo.frames:,} of a demo ({start.demo.origin})"
        frames = np.repeat(list(actions), STEP_FRAMES).tolist()
        self._frames_before -= start.demo.frames + len(frames)
        return start.demo.continued(start.padding + frames, origin)
