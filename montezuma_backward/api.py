"""`solve`, `train`, `evaluate` and `explore` from Python.

Each takes its command's keys, with a section as a dict: `train(ppo={"clip": 0.1})`. Under `mpirun`
every rank makes the same call and gets the result, and only rank 0 calls the callbacks.
"""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from montezuma_backward.config import components
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.errors import UserError
from montezuma_backward.evaluation import run as evaluation
from montezuma_backward.evaluation.results import EvaluateResult
from montezuma_backward.evaluation.settings import plan_evaluations
from montezuma_backward.loggers.logger import Callback, Stop
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search import run as search
from montezuma_backward.search.result import ExploreResult
from montezuma_backward.solving import run as solving
from montezuma_backward.solving.config import SolveResult
from montezuma_backward.training import runner
from montezuma_backward.training.settings import train_config
from montezuma_backward.training.state import TrainResult

__all__ = [
    "EvaluateResult",
    "ExploreResult",
    "SolveResult",
    "Stop",
    "TrainResult",
    "UserError",
    "evaluate",
    "explore",
    "solve",
    "train",
]

_Folder = str | os.PathLike[str] | None


def train(
    *, callbacks: Sequence[Callback] = (), config_dir: _Folder = None, **keys: Any
) -> TrainResult:
    """Train or resume. Callbacks get each row of metrics."""
    with _job(keys) as world:
        config, resumed = world.on_first_rank(lambda: train_config(keys, ConfigFiles(config_dir)))
        result = runner.train(config, resumed, world, callbacks)
    _pass_on(result.signal)
    return result


def evaluate(*, callbacks: Sequence[Callback] = (), **keys: Any) -> EvaluateResult:
    """Score one or more agents. Callbacks get each episode's number, score, frames and ending."""
    with _job(keys) as world:
        plan = world.on_first_rank(lambda: plan_evaluations(keys))
        try:
            return evaluation.evaluate(plan, world, callbacks)
        except evaluation.Stopped as error:
            stopped = error
    _pass_on(stopped.signal)
    raise stopped  # the program's own handler has let it go on, but there is no result


def explore(
    *, callbacks: Sequence[Callback] = (), config_dir: _Folder = None, **keys: Any
) -> ExploreResult:
    """Search for demos. Callbacks get each round's frames, seconds, cells and best score."""
    with _job(keys) as world:
        config = world.on_first_rank(lambda: search.explore_config(keys, ConfigFiles(config_dir)))
        result = search.explore(config, world, callbacks)
    _pass_on(result.signal)
    return result


def solve(
    *, callbacks: Sequence[Callback] = (), config_dir: _Folder = None, **keys: Any
) -> SolveResult:
    """Search and train in turn. Callbacks get the rows of both, each with its round and stage."""
    with _job(keys) as world:
        files = world.on_first_rank(lambda: ConfigFiles(config_dir))
        result = solving.solve(keys, files, world, callbacks)
    _pass_on(result.signal)
    return result


@contextmanager
def _job(keys: dict[str, Any]) -> Iterator[World]:
    components.register(keys)  # on every rank: only their names are passed on
    world = World.join()
    try:
        yield world
    except BaseException as error:
        if not world.knows(error):
            world.abort_at_exit()
        raise


def _pass_on(number: int | None) -> None:
    """Now that all is saved, a stop signal takes its usual course: Ctrl-C ends a loop of runs."""
    if number is not None:
        signal.raise_signal(number)
