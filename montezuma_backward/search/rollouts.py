"""Return to a saved state, play given actions, and report the cells on the way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.levels import is_overtime
from montezuma_backward.search.cells import is_worth_keeping, make_cells
from montezuma_backward.search.changes import ChangeCounter
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.movement import Movement

STEP_FRAMES = 4  # as an agent acts, so that it can repeat a found demo exactly


# Introductions and pauses can outlast a rollout, and may blink.
_CELLS_IN_A_PAUSE = 3
# In a doorway, found bytes change one after another. Each mix would seem a rare area.
_SETTLING_STEPS = 2
_NEAR_MISS_STEPS = 2  # a reward this shortly before a death came with it


class RolloutTask(NamedTuple):
    state: bytes  # as `Emulator.pack` gives it
    cell: bytes
    actions: bytes  # one per step
    min_steps: int  # the actions after these are played only while next to nothing happens


class CellVisit(NamedTuple):
    cell: bytes
    steps: int
    reward: float  # in all of those steps
    state: bytes  # empty once the game is over
    in_danger: bool
    lives_lost: int = 0


class RolloutResult(NamedTuple):
    visits: list[CellVisit]  # in order: each cell's first moment with each score
    steps: int
    start_in_danger: bool
    changes: np.ndarray | None = None  # as `ChangeCounter` gives them, with `cells=auto`
    near_miss: CellVisit | None = None  # a reward that came with the loss of a life


class RolloutWorker:
    def __init__(self, game: str, config: SearchConfig) -> None:
        self._emulator, self._counts_changes = Emulator(game), config.cells == "auto"
        self.configure(config)

    def configure(self, config: SearchConfig) -> None:
        self._cells, self._config = make_cells(config), config
        fields = config.fields if config.cells == "ram" else ()
        self._position = [field for field in fields if field.role == "place"]

    def run(self, tasks: Sequence[RolloutTask]) -> list[RolloutResult]:
        return [self._run(task) for task in tasks]

    def _run(self, task: RolloutTask) -> RolloutResult:
        emulator, cells, config = self._emulator, self._cells, self._config
        emulator.unpack(task.state)
        cells.begin(emulator, task.cell)
        addresses = [field.address for field in self._position]
        counter = ChangeCounter(emulator, addresses) if self._counts_changes else None
        lives, lives_lost, total, steps = emulator.lives(), 0, 0.0, 0
        seen, passed, visits, cut_short = {(task.cell, total)}, {task.cell}, [], False
        area, settles_at = task.cell[: cells.area_bytes], 0
        position = self._position if lives and config.keep_lives else []
        movement, is_due = Movement(position, emulator.ram(), area), False
        for steps, action in enumerate(task.actions, 1):
            rewards = emulator.hold(action, STEP_FRAMES)
            total, gained = total + config.by_score * sum(rewards), max(rewards) > 0
            lives, lives_before = emulator.lives(), lives
            lives_lost += lives < lives_before
            lost = (config.keep_lives and lives_lost > 0) or (
                config.avoid_penalties and min(rewards) < 0
            )
            lost = lost or (gained and is_overtime(emulator.game, emulator.ram()))
            cell, game_over = cells.read(emulator), emulator.game_over()
            passed.add(cell)
            movement.step(steps, emulator.ram(), cell[: cells.area_bytes], gained, lives_lost > 0)
            if counter and lives == lives_before and not game_over:
                counter.step(gained)
            elif counter:
                counter.skip()
            if counter and not cell.startswith(area):
                area, settles_at = cell[: cells.area_bytes], steps + _SETTLING_STEPS
            is_new = (cell, total) not in seen and steps >= settles_at
            is_new = is_new and is_worth_keeping(emulator, config)
            if not lost and (is_new or any(rewards) or game_over):
                seen.add((cell, total))
                state = b"" if game_over else emulator.pack()
                visits.append(CellVisit(cell, steps, total, state, False, lives_lost))
            cut_short = lost or game_over
            is_due |= steps % task.min_steps == 0 and len(passed) > _CELLS_IN_A_PAUSE
            if cut_short or (is_due and movement.is_alive and steps >= settles_at):
                break
        visits, near_miss, lost_at = _without_cutscenes(visits, movement), None, steps
        if movement.died_at is not None:
            lost_at = movement.died_at
            near_miss = _near_miss(visits, lost_at, total)
            visits = [visit for visit in visits if visit.steps < lost_at]
        safe_until = lost_at - config.danger_frames // STEP_FRAMES if cut_short else steps + 1
        visits = [visit._replace(in_danger=visit.steps >= safe_until) for visit in visits]
        changes = counter.counts() if counter else None
        return RolloutResult(visits, steps, safe_until <= 0, changes, near_miss)


def _without_cutscenes(visits: list[CellVisit], movement: Movement) -> list[CellVisit]:
    """Each is dropped only if a later visit has its rewards."""
    spans = [span for span in movement.cutscenes() if visits and span.stop <= visits[-1].steps]
    return [visit for visit in visits if not any(visit.steps in span for span in spans)]


def _near_miss(visits: list[CellVisit], lost_at: int, reward: float) -> CellVisit | None:
    earlier = (visit.reward for visit in visits if visit.steps < lost_at - _NEAR_MISS_STEPS)
    if visits and reward > max(earlier, default=0.0):
        return visits[-1]._replace(steps=lost_at, reward=reward)
    return None
