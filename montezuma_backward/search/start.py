"""Where a search begins: the game's start, or the end of a demo."""

from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari.restoring import check_restores
from montezuma_backward.errors import UserError
from montezuma_backward.search.cells import make_cells
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.entries import Entry, Trajectory
from montezuma_backward.search.rollouts import STEP_FRAMES


class Start:
    def __init__(self, config: ExploreConfig) -> None:
        game = config.game
        self.demo = Demo.load(config.from_demo, game) if config.from_demo else Demo.empty(game)
        self.emulator, cells = self.demo.emulator_at(0), make_cells(config.search)
        self.has_lives = self.emulator.lives() > 0
        cells.begin(self.emulator, None)
        for _ in self.demo.replay(self.emulator):
            pass
        # Every later action must begin on an agent's step.
        self.padding = self.demo.actions[-1:].tolist() * (-self.demo.frames % STEP_FRAMES)
        score = self.demo.score + sum(map(self.emulator.act, self.padding))
        if self.emulator.game_over():
            raise UserError(
                f"The game is over at the end of {config.from_demo}. "
                "Cut it shorter with `python -m montezuma_backward.demo trim`."
            )
        self.entry = Entry(
            cells.read(self.emulator), self.emulator.pack(), Trajectory(None, b""), score
        )
        if config.is_goal(self.entry.stage, score):
            raise UserError("The search would begin at its goal. Give a higher one, or none.")
        check_restores(self.emulator)
