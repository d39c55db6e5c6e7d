"""One display for all the stages of a `solve`."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from montezuma_backward.runtime.display import Display


class RoundDisplay(Display):
    """Puts the round above a stage's own lines, and shows the share of the whole budget."""

    heading = ""
    share = 0.0

    def say(self, text: str) -> None:
        """A stage's introduction names its own folder, which the user has no need of."""

    def show(self, lines: Sequence[str], share_done: float) -> None:
        super().show([f"{self.share:.0%} of the budget | {self.heading}", *lines], self.share)

    def game_config(self, path: Path) -> None:
        text = indent(path.read_text(encoding="utf-8"), "  ")
        print(f"What the search has found of the game, kept as {path}:\n{text}", end="", flush=True)
