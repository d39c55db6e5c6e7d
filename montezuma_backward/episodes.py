"""What an environment reports about a finished episode."""

from typing import Literal, NamedTuple, get_args

EndReason = Literal["goal", "fell_behind", "life_lost", "game_over", "time_limit"]
END_REASONS: tuple[EndReason, ...] = get_args(EndReason)


class EpisodeRecord(NamedTuple):
    start_frame: int
    frames: int
    score: float  # the game's own, including what the demo had at the start
    success: bool
    reason: EndReason
