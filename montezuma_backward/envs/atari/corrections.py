"""Where ALE's account of a game is wrong: scores that wrap, and an end that it misses."""

from typing import Any

# The score at which the counter that ALE reads is back at zero, where that is not a million.
_COUNTER_SIZES = {
    **dict.fromkeys(("earthworld", "flag_capture"), 100),
    "entombed": 256,
    **dict.fromkeys(("frogger", "keystone_kapers", "king_kong"), 10**4),
    **dict.fromkeys(("space_invaders", "tetris", "tutankham"), 10**4),
    **dict.fromkeys(("asteroids", "carnival", "darkchambers", "mr_do", "turmoil"), 10**5),
    "wizard_of_wor": 800_000,
    "solaris": 10**7,
    "atlantis": 10**8,
}

# The RAM of a clock that freezes the game at zero.
CLOCKS = {"pitfall": slice(88, 90)}


def counter_size(game: str) -> int:
    return _COUNTER_SIZES.get(game, 10**6)


def unwrapped(reward: Any, size: int) -> Any:
    """A reward, or an array of them. No game takes half of its counter away at once."""
    return reward + size * (reward < -size / 2)
