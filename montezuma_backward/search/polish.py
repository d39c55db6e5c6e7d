"""Turn a found way into a demo that is easy to learn."""

from threading import Event

import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.display import Display
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.console import STEP_FRAMES
from montezuma_backward.search.crew import Crew
from montezuma_backward.search.dice import Dice
from montezuma_backward.search.shorten import Route, shortened
from montezuma_backward.search.smooth import smoothed
from montezuma_backward.search.start import Start
from montezuma_backward.search.trace import Moment, trace
from montezuma_backward.search.ways import Way


class Polisher:
    """Shortening may use as many frames as the search did. After a stop signal nothing is tried."""

    def __init__(
        self,
        config: ExploreConfig,
        start: Start,
        crew: Crew,
        searched_frames: int,
        stop: Event,
        display: Display,
    ) -> None:
        self._config, self._start, self._crew = config, start, crew
        self._searched_frames, self._stop, self._display = searched_frames, stop, display
        self._dice = Dice(start.console, config.search, config.seed)
        self._frames_before = crew.frames
        self.warnings: list[str] = []

    @property
    def frames(self) -> int:
        """Those spent on shortening."""
        return self._crew.frames - self._frames_before

    def demo(self, way: Way) -> Demo:
        # A changed way hardly ever shows the same screens, so only RAM cells can guide it.
        if self._config.shorten and self._config.search.cells == "ram" and not self._stop.is_set():
            way = self._shorter(way)
        actions, start = way.useful_actions(), self._start
        if not self._stop.is_set():
            moments = self._trace(actions)
            smooth = smoothed(start.console, start.way, actions, moments, self._stop.is_set)
            # RAM is nearly all of the console's state, but not quite.
            if (demo := self._replayed(smooth)).score >= way.score:
                return demo
        if (demo := self._replayed(actions)).score < way.score:
            self.warnings.append(
                f"A way to {way.score:,.10g} points gives only {demo.score:,.10g} from power-on: "
                "this game's states do not always restore exactly. Try another seed and out=."
            )
        return demo

    def _trace(self, actions: bytes) -> list[Moment]:
        return trace(self._start.console, self._config.search, self._start.way, actions)

    def _shorter(self, way: Way) -> Way:
        def give_up(done: float) -> bool:
            line = f"shortening {way.useful_steps * STEP_FRAMES:,} frames of play: {done:.0%}"
            self._display.show([line], done)
            return self._stop.is_set() or self.frames > self._searched_frames

        actions = way.useful_actions()
        route = Route(self._trace(actions), self._config.search.time_bytes)
        new = shortened(self._start.way, actions, route, self._crew, self._dice, give_up)
        if new is None or new.cost >= way.cost:
            return way
        as_good = (new.stage, new.score) >= (way.stage, way.score)
        return new if as_good or self._config.is_goal(new.stage, new.score) else way

    def _replayed(self, actions: bytes) -> Demo:
        start = self._start
        origin = (
            f"found by explore with {self._config.search.cells} cells, seed {self._config.seed}, "
            f"in {self._searched_frames:,} frames"
        )
        if start.demo.frames:
            origin += f", from frame {start.demo.frames:,} of a demo ({start.demo.origin})"
        frames = np.repeat(list(actions), STEP_FRAMES).tolist()
        return start.demo.continued(start.padding + frames, origin)
