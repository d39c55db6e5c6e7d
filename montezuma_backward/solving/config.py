"""The settings of `solve`, and its result."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from montezuma_backward.config import TrainConfig, compose
from montezuma_backward.config.compose import Keys
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.config.types import Count, Positive, Section, Seed
from montezuma_backward.errors import UserError
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.training.state import Ending

DEFAULT_FRAMES = 20_000_000
# Of `train`'s keys, those that `solve` sets anew for each round.
_SET_BY_ROUND = (
    *("mode", "difficulty", "env_seed", "preset", "default_demo", "demo_until_score"),
    *("stop_when_mastered", "starting_point", "init_from", "observation.frame_skip"),
)
_SEARCH_KEYS = ("search.", "shorten", "memory_mb", "processes")


class SolveConfig(Section):
    game: str
    """Any ALE game."""
    env: str | None = None
    """In place of an Atari game, a Gymnasium environment by its id, or as module:id."""
    demo: str | None = None
    """A demo to begin from; the search goes on from its end."""
    run_dir: str | None = None
    """The run's folder, resumed if it holds a run; null for a new one under runs/."""
    total_frames: Count | None = None
    """Frames of search and training, over all ranks and resumes; 2e7 with no other budget."""
    max_minutes: Positive | None = None
    """Minutes of search and training, over all resumes."""
    seed: Seed = 0
    """Seeds the search and the training."""


class SolveResult(NamedTuple):
    run_dir: Path
    ending: Ending
    frames: int
    seconds: float
    best_evaluation: float | None  # the best agent's mean score in periodic evaluation
    demo_score: float | None  # of the best demo; None if the search has found no reward
    game_config: dict[str, Any]
    config: SolveConfig
    signal: int | None
    rates_success: bool = False  # whether `best_evaluation` is a success rate


class Request(NamedTuple):
    """What the user has given, sorted by who takes it."""

    own: Keys
    search: Keys
    train: Keys


def sorted_keys(keys: Mapping[str, Any]) -> Request:
    known = [key for key, _ in compose.keys_of(ExploreConfig) if key.startswith(_SEARCH_KEYS)]
    typed = compose.checked_keys(keys, TrainConfig, *known)
    if taken := [key for key in typed if key in _SET_BY_ROUND]:
        raise UserError(f"solve does not take {taken[0]}=. Leave it out, or use train.")
    own = compose.take_paths(typed, "demo", "run_dir")
    own |= {key: typed.pop(key) for key in SolveConfig.model_fields if key in typed}
    search = {key: typed.pop(key) for key in known if key in typed}
    return Request({key: None if v == "null" else v for key, v in own.items()}, search, typed)


def with_game(files: ConfigFiles, name: str, content: Keys) -> ConfigFiles:
    """`files`, in which `content` is the config of `game=name`."""
    changed = deepcopy(files)
    changed.own["game", name] = content
    return changed
