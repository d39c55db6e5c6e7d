"""Where a search begins: power-on, or the end of a demo."""

from montezuma_backward.demos.demo import Demo
from montezuma_backward.errors import UserError
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.console import STEP_FRAMES, Console
from montezuma_backward.search.ways import Trail, Way


class Start:
    def __init__(self, config: ExploreConfig) -> None:
        game = config.game
        self.demo = Demo.load(config.from_demo, game) if config.from_demo else Demo.empty(game)
        self.console, cells = Console(game), make_cells(config.search)
        cells.begin(self.console, None)
        for _ in self.demo.replay(self.console):
            pass
        # Every later action must begin on an agent's step.
        self.padding = self.demo.actions[-1:].tolist() * (-self.demo.frames % STEP_FRAMES)
        score = self.demo.score + sum(map(self.console.act, self.padding))
        if self.console.ale.game_over():
            raise UserError(
                f"The game is over at the end of {config.from_demo}. "
                "Cut it shorter with `python -m montezuma_backward.demo trim`."
            )
        self.way = Way(cells.read(self.console), self.console.pack(), Trail(None, b""), score)
        if config.is_goal(self.way.stage, score):
            raise UserError("The search would begin at its goal. Give a higher one, or none.")
