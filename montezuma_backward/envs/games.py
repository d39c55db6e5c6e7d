"""From what a user calls a game to its name and its config."""

import re
from typing import Any, NamedTuple

from montezuma_backward.config.compose import Keys, composed
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import game_of
from montezuma_backward.envs.atari.emulator import find_game, resolve_game
from montezuma_backward.envs.tasks.making import is_plain_id
from montezuma_backward.errors import UserError


class Game(NamedTuple):
    name: str  # ALE's, or a label for another environment
    option: str  # its file in configs/game
    env: str | None = None


def of_env(env: str, label: str | None = None) -> Game:
    return Game(re.sub(r"[^\w-]", "_", (label or env).rpartition(":")[2]), "environment", env)


def _bundled_envs(files: ConfigFiles) -> set[str]:
    options = set(files.options_of("game")) - {"environment", "other"}
    return {option for option in options if not find_game(option)}


def find(name: str, files: ConfigFiles) -> Game:
    option = name.lower()
    if ("game", option) in files.own or option in _bundled_envs(files):
        content = composed("explore", {}, {"game": option}, files)
        name, env = str(content.get("game") or option), content.get("env")
        return Game(name if env else resolve_game(name), option, env)
    if is_plain_id(name) and not (find_game(name) or name.startswith("ALE/")):
        return of_env(name)
    game = resolve_game(name)
    fitting = [option for option in files.options_of("game") if find_game(option) == game]
    return Game(game, max(fitting, key=lambda o: ("game", o) in files.own, default="other"))


def named(game: Any, env: str | None, files: ConfigFiles) -> Game:
    """Beside `env=`, a `game=` that is no config of an environment is only a label."""
    option = str(game).lower()
    if env and ("game", option) not in files.own and option not in _bundled_envs(files):
        return of_env(env, game and str(game))
    found = find(str(game), files)
    return found._replace(env=env or found.env)


def take(typed: Keys, demo: str | None, files: ConfigFiles) -> Game:
    """Remove `game=` and `env=`. Without them, the game of `demo`, or else Montezuma's Revenge."""
    name, env = typed.pop("game", None), typed.pop("env", None)
    if env not in (None, "null"):
        return named(name, env, files)
    name = name or (None if demo else "montezuma")
    try:
        name = name or game_of(demo or "")
    except UserError as error:
        raise UserError(f"Cannot use {demo}. {error}") from error
    return find(name, files)


def take_atari(typed: Keys, demo: str | None, files: ConfigFiles) -> Game:
    if (game := take(typed, demo, files)).env:
        raise UserError(f"This command needs an Atari game, and {game.name} is {game.env}.")
    return game
