"""Return to a saved state, play given actions, and report the cells on the way."""

from collections.abc import Sequence
from typing import NamedTuple

from montezuma_backward.search.cells import is_worth_keeping, make_cells
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.console import STEP_FRAMES, Console

# Introductions and pauses can outlast a rollout, and may blink.
_CELLS_IN_A_PAUSE = 3


class Errand(NamedTuple):
    state: bytes  # as `Console.pack` gives it
    cell: bytes
    actions: bytes  # one per step
    min_steps: int  # the actions after these are played only while next to nothing happens


class Find(NamedTuple):
    cell: bytes
    steps: int
    reward: float  # in all of those steps
    state: bytes  # empty once the game is over
    in_danger: bool
    lives_lost: int = 0


class Report(NamedTuple):
    finds: list[Find]  # in order: each cell's first moment with each score
    steps: int
    start_in_danger: bool


class Scout:
    def __init__(self, game: str, config: SearchConfig) -> None:
        self._console, self._cells, self._config = Console(game), make_cells(config), config

    def run(self, errands: Sequence[Errand]) -> list[Report]:
        return [self._run(errand) for errand in errands]

    def _run(self, errand: Errand) -> Report:
        console, cells, config = self._console, self._cells, self._config
        console.unpack(errand.state)
        cells.begin(console, errand.cell)
        lives, lives_lost, total, steps = console.lives(), 0, 0.0, 0
        seen, passed, finds, cut_short = {(errand.cell, total)}, {errand.cell}, [], False
        for steps, action in enumerate(errand.actions, 1):
            rewards = console.step(action)
            total += sum(rewards)
            lives, lives_before = console.lives(), lives
            lives_lost += lives < lives_before
            lost = (config.keep_lives and lives_lost > 0) or (
                config.avoid_penalties and min(rewards) < 0
            )
            cell, game_over = cells.read(console), console.ale.game_over()
            passed.add(cell)
            is_new = (cell, total) not in seen and is_worth_keeping(console, config)
            if not lost and (is_new or any(rewards) or game_over):
                seen.add((cell, total))
                state = b"" if game_over else console.pack()
                finds.append(Find(cell, steps, total, state, False, lives_lost))
            cut_short = lost or game_over
            if cut_short or (steps % errand.min_steps == 0 and len(passed) > _CELLS_IN_A_PAUSE):
                break
        safe_until = steps - config.danger_frames // STEP_FRAMES if cut_short else steps + 1
        finds = [find._replace(in_danger=find.steps >= safe_until) for find in finds]
        return Report(finds, steps, safe_until <= 0)
