"""What environments tell the curriculum of a finished episode."""

from typing import Literal, NamedTuple, get_args

EndReason = Literal["goal", "fell_behind", "life_lost", "game_over", "time_limit"]
END_REASONS: tuple[EndReason, ...] = get_args(EndReason)


class EpisodeRecord(NamedTuple):
    start_frame: int
    frames: int
    score: float  # the game's own, including what the demo had at the start
    success: bool
    reason: EndReason
    demo: int = 0  # its place among the demos
    reached_frame: int | None = None  # with tracking, the furthest frame of the demo it matched
    goal_frame: int | None = None  # if the start rule gave it a nearer goal than the demo's end
    seed: int | None = None  # if it began at one of the environment's own starts, not in a demo

    @property
    def end_frame(self) -> int:
        """Where in the demo it ended."""
        return self.start_frame + self.frames if self.reached_frame is None else self.reached_frame
