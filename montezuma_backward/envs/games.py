"""From what a user calls a game to its name and its config."""

from typing import NamedTuple

from montezuma_backward.config.compose import Keys, composed
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import game_of
from montezuma_backward.envs.atari.emulator import find_game, resolve_game
from montezuma_backward.errors import UserError


class Game(NamedTuple):
    name: str  # ALE's, or a label for another environment
    option: str  # its file in configs/game
    env: str | None = None


def find(name: str, files: ConfigFiles) -> Game:
    if ("game", option := name.lower()) in files.own:
        content = composed("explore", {}, {"game": option}, files)
        name, env = str(content.get("game") or option), content.get("env")
        return Game(name if env else resolve_game(name), option, env)
    game = resolve_game(name)
    fitting = [option for option in files.options_of("game") if find_game(option) == game]
    return Game(game, max(fitting, key=lambda o: ("game", o) in files.own, default="other"))


def take_atari(typed: Keys, demo: str | None, files: ConfigFiles) -> Game:
    """Remove and return `game=`. Without it, the game of `demo`, or else Montezuma's Revenge."""
    name = typed.pop("game", None) or (None if demo else "montezuma")
    try:
        name = name or game_of(demo or "")
    except UserError as error:
        raise UserError(f"Cannot use {demo}. {error}") from error
    if (game := find(name, files)).env:
        raise UserError(f"This command needs an Atari game, and {name} is {game.env}.")
    return game
