"""The folder of a `solve`: its state, its rounds, and the run that they add up to."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Row
from montezuma_backward.runtime.files import atomic_write
from montezuma_backward.search.survey import Survey
from montezuma_backward.solving.config import SolveConfig
from montezuma_backward.solving.schedule import Plan, Spent

FORMAT_VERSION = 1


class Round(BaseModel):
    plan: Plan
    began: Spent
    # Once its search is over.
    training_began: Spent | None = None
    demo_score: float | None = None
    # Once its training is over.
    ended: Spent | None = None
    score: float | None = None  # of its best agent, in periodic evaluation


class State(BaseModel):
    """Saved after each stage. A stage under way keeps its own checkpoints."""

    format_version: int = FORMAT_VERSION
    config: SolveConfig
    search_keys: dict[str, Any] = {}
    train_keys: dict[str, Any] = {}
    own_config: dict[str, Any] = {}  # the user's config of the game
    found_config: dict[str, Any] = {}
    survey: Survey | None = None
    rounds: list[Round] = [Round(plan=Plan(), began=Spent())]

    @property
    def game_config(self) -> dict[str, Any]:
        """The user's own `tracking` keys win over those that were found."""
        tracking = self.found_config.get("tracking", {}) | self.own_config.get("tracking", {})
        return self.own_config | self.found_config | ({"tracking": tracking} if tracking else {})

    @property
    def is_dead_end(self) -> bool:
        """Whether the last search ended starved. A user's own demo is never left."""
        return bool(self.survey and self.survey.starved) and not self.config.demo

    @property
    def score_to_beat(self) -> float | None:
        """What the last round must gain on. A first round along a route is too soon to judge it."""
        if len(self.rounds) < 2:
            return None
        earlier, last = self.rounds[-2:]
        is_new_route = last.plan.follows_route and earlier.demo_score != last.demo_score
        return None if is_new_route else earlier.score


def _write_yaml(path: Path, content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        yaml.safe_dump(content, file, sort_keys=False, default_flow_style=None, encoding="utf-8")


@dataclass(frozen=True)
class SolveFolder(RunFolder):
    """To `evaluate`, `report` and `load_agent` it is a run like any other."""

    @property
    def state_file(self) -> Path:
        return self.path / "solve.json"

    def game_config(self, game: str) -> Path:
        return self.path / "configs" / "game" / f"{game}.yaml"

    def training(self, number: int) -> RunFolder:
        return RunFolder(self.path / "rounds" / str(number + 1))

    def found_demo(self, number: int) -> Path:
        return self.training(number).path / "search" / "found.demo"

    def round_demo(self, number: int) -> Path:
        return self.training(number).path / "best.demo"

    def load(self) -> State | None:
        if not self.state_file.exists():
            return None
        try:
            content = json.loads(self.state_file.read_bytes())
            if content["format_version"] <= FORMAT_VERSION:
                return State.model_validate(content)
        except (ValueError, LookupError, TypeError, ValidationError) as error:
            raise UserError(
                f"{self.state_file} is damaged. Give another run_dir=, and as demo= the best.demo "
                "of this one's last round."
            ) from error
        raise UserError(f"{self.state_file} is from a later release. Upgrade montezuma_backward.")

    def save(self, state: State) -> None:
        with atomic_write(self.state_file) as file:
            file.write(state.model_dump_json().encode())
        _write_yaml(self.config, state.config.model_dump() | state.search_keys | state.train_keys)
        if state.game_config:
            _write_yaml(self.game_config(state.config.game), state.game_config)

    def drop_search(self, number: int) -> None:
        """An archive can be large, and each round begins a new one."""
        shutil.rmtree(self.found_demo(number).parent, ignore_errors=True)

    def publish(self, number: int, began: Spent) -> None:
        """Make the round's best agent the run's, with all the frames and time that went into it."""
        source = self.training(number)
        agent = Checkpoint.load(source.best)
        frames, seconds = began.plus(agent.frames, agent.seconds)
        with atomic_write(self.demo(0)) as file:
            file.write(source.demo(0).read_bytes())
        replace(agent, frames=frames, seconds=seconds, trainer=None).save(self.best, self.latest)

    def rewrite_metrics(self, rounds: list[Round]) -> int:
        """Join the rounds' rows. Returns the number of updates before the last round."""
        updates = before = 0
        with atomic_write(self.metrics) as file:
            for number, done in enumerate(rounds):
                before, began = updates, done.training_began or Spent()
                with self.training(number).metrics.open("rb") as lines:
                    for row in map(json.loads, lines):
                        if number < len(rounds) - 1:
                            row.pop("places", None)  # they are places in another demo
                        file.write(_line(in_whole_run(row, number, began, before)))
                        updates += 1
        return before

    def append_metrics(self, row: Row) -> None:
        with self.metrics.open("ab") as file:
            file.write(_line(row))


def _line(row: Row) -> bytes:
    return json.dumps(row).encode() + b"\n"


def in_whole_run(row: Row, number: int, began: Spent, earlier_updates: int = 0) -> Row:
    """A stage's row, with its counts from the start of the run."""
    counts: Row = began.plus(row["frames"], row["seconds"])._asdict()
    if "update" in row:
        counts["update"] = earlier_updates + row["update"]
    return row | counts | {"round": number + 1}
