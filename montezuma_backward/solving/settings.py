"""From `solve`'s keys to the state of a new or a resumed run, and the configs of its stages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig, components, compose
from montezuma_backward.config.compose import Keys
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs import games
from montezuma_backward.errors import UserError
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.run import explore_config
from montezuma_backward.solving.config import DEFAULT_FRAMES, SolveConfig, sorted_keys, with_game
from montezuma_backward.solving.folder import SolveFolder, State
from montezuma_backward.training.settings import named_classes, train_config

_FIXED_KEYS = ("game", "demo", "seed")
_NO_CONFIG = {"defaults": ["other"]}


def first_state(keys: Mapping[str, Any], files: ConfigFiles) -> State:
    """The saved state, if `run_dir=` holds one, with the keys that have been given again."""
    own, search, train = sorted_keys(keys)
    saved = SolveFolder(Path(own["run_dir"])).load() if own.get("run_dir") else None
    if not isinstance(own.get("demo"), str | None):
        raise UserError("solve begins from one demo. Name one, or use train.")
    game = None
    if "game" in own or not saved:
        own["game"] = (game := games.take_atari(own, own.get("demo"), files)).name
    if not (saved or own.get("max_minutes")):
        own["total_frames"] = own.get("total_frames") or DEFAULT_FRAMES
    # Numbers are still text, in Hydra's grammar.
    given = {key: own.pop(key) for key in ("game", "demo", "run_dir") if key in own}
    base = saved.config.model_dump() if saved else compose.defaults_of(SolveConfig)
    paths = {key: base.pop(key) for key in ("game", "demo", "run_dir")}
    config = compose.validated(SolveConfig, compose.composed("defaults", base, own), paths | given)
    if not (config.total_frames or config.max_minutes):
        raise UserError("solve needs a budget. Give total_frames= or max_minutes=.")
    state = saved or State(config=config)
    if needed := [
        f"{k}={state.config.get(k)}" for k in _FIXED_KEYS if config.get(k) != state.config.get(k)
    ]:
        raise UserError(
            f"{config.run_dir} holds a run with {' '.join(needed)}, which cannot change. "
            "Resume it as it is, or give another run_dir=."
        )
    state.config = config
    state.search_keys |= compose.as_texts(search)
    state.train_keys |= compose.take_classes(train) | compose.as_texts(train)
    if not saved and game and ("game", game.option) in files.own:
        content = compose.composed("explore", {}, {"game": game.option}, files)
        state.own_config = content | {"game": game.name}
    if config.demo and not saved:
        demo = Demo.load(config.demo, config.game)
        if (demo.mode, demo.difficulty) != (None, None):
            raise UserError("solve plays a game's default mode and difficulty. Use train instead.")
    return state


def checked_config(state: State, files: ConfigFiles, keys: Mapping[str, Any]) -> TrainConfig:
    """That of a first round, so that a mistake in it does not wait for the search to end."""
    search_config(state, files, {})
    config, _ = training_config(state, files, {"preset": "solve_route"})
    # The state is a file, and a file alone must never cause an import.
    named = named_classes(sorted_keys(keys).train, files)
    for key, names in config.own_classes().items():
        for name in names:
            components.named_again(name, named[key])
            components.require_trusted(key, name)
    return config


def search_config(state: State, files: ConfigFiles, keys: Keys) -> ExploreConfig:
    """With no config of the user's, every game has the same: that of a game with none."""
    config = state.config
    own = state.own_config or _NO_CONFIG
    seed = int(np.random.SeedSequence([config.seed, len(state.rounds)]).generate_state(1)[0])
    keys = {"game": config.game, "seed": seed} | keys | state.search_keys
    return explore_config(keys, with_game(files, config.game, own))


def training_config(
    state: State, files: ConfigFiles, keys: Keys
) -> tuple[TrainConfig, Checkpoint | None]:
    config = state.config
    keys = {"game": config.game, "seed": config.seed, "keep_checkpoints": 1} | keys
    content = state.game_config or _NO_CONFIG
    return train_config(keys | state.train_keys, with_game(files, config.game, content))
