"""The interface of a logger, and the calls to those that the user supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from statistics import fmean
from typing import Any

from montezuma_backward.config import TrainConfig
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.heartbeat import HEARTBEAT

Row = dict[str, Any]
Callback = Callable[[Row], object]

EVALUATION_KEYS = ("initial_evaluation", "evaluation")
_NOT_CURVES = ("frames", "update", "world_size")


class Logger(ABC):
    """Made on rank 0 only, once the folder `config.run_dir` exists."""

    extra: str | None = None  # the optional package that it needs, and that extra's name

    def __init__(self, config: TrainConfig, frames: int, seconds: float) -> None:
        """`frames` and `seconds` are those of the checkpoint that the job begins from."""
        self.config = config

    @abstractmethod
    def __call__(self, row: Row) -> None:
        """Called after each update, with its row of `metrics.jsonl`."""

    def close(self) -> None:
        """Called at the end of the job, also after an error."""
        return


def scalars(row: Row) -> dict[str, float]:
    """The figures of a row that can be drawn against its frames."""
    flat = row | {f"endings/{reason}": count for reason, count in row.get("endings", {}).items()}
    flat |= {key: fmean(row[key]) for key in EVALUATION_KEYS if key in row}
    return {k: v for k, v in flat.items() if isinstance(v, int | float) and k not in _NOT_CURVES}


class Stop(Exception):
    """Raise it in a callback to have the job save and return."""


class Callbacks:
    """An error in one is held back, so that the job can save before it is raised."""

    def __init__(self, callbacks: Sequence[Callback]) -> None:
        if not (isinstance(callbacks, Sequence) and all(map(callable, callbacks))):
            raise UserError("callbacks= takes a list of functions, such as [print].")
        self.callbacks = list(callbacks)
        self.stopping = False
        self.error: Exception | None = None

    def __call__(self, row: Row) -> None:
        for callback in self.callbacks:
            self.guard(callback, deepcopy(row))

    def guard(self, function: Callable[..., object], *arguments: object) -> None:
        try:
            with HEARTBEAT.waiting():  # a slow one is no hang
                function(*arguments)
        except Stop:
            self.stopping = True
        except Exception as error:
            self.stopping, self.error = True, self.error or error

    def raise_error(self) -> None:
        if self.error:
            raise self.error
