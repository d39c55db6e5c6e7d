"""The settings of `explore`."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from montezuma_backward.config import RamByte
from montezuma_backward.config.sections import MovingByte
from montezuma_backward.config.types import (
    RAM_BYTES,
    Count,
    Positive,
    Probability,
    ResetOptions,
    Section,
    Seed,
)

DEFAULT_FRAMES = 3_000_000


class RamField(MovingByte):
    """One part of a cell: `(ram[address] & mask) // step`."""

    step: int = Field(1, ge=1, le=255)
    role: Literal["stage", "area", "place", "time"] = "place"
    count_changes: bool = False
    treasured: bool = False  # each set bit is a thing worth keeping


class RamTest(RamByte):
    equals: int = Field(ge=0, le=255)


class SearchConfig(Section):
    cells: Literal["screen", "ram", "auto"] = "screen"
    """The downscaled `screen`, the `ram` in `search.fields`, or `auto`: RAM that it finds."""
    fields: tuple[RamField, ...] = Field((), max_length=RAM_BYTES)
    """Each has name, address and maybe mask, step, role, count_changes, treasured, elsewhere."""
    timed: bool = False
    """Also use the fields with the role `time`: more cells, but timed hazards are passed sooner."""
    only_when: tuple[RamTest, ...] = ()
    """Keep a moment without reward only if these hold. Each has name, address, mask and equals."""
    screen_width: int = Field(8, ge=1, le=160)
    """Columns of a screen cell."""
    screen_height: int = Field(11, ge=1, le=210)
    """Rows of a screen cell."""
    screen_shades: int = Field(16, ge=2, le=256)
    """Shades of grey in a screen cell."""
    actions: tuple[str, ...] = ()
    """The actions to try, by ALE's names; empty for all of the game's."""
    rollout_frames: int = Field(200, ge=4, le=10_000)
    """Frames of random play after each return to a cell."""
    hold_frames: int = Field(24, ge=4, le=10_000)
    """Frames for which a random action is held, on average."""
    wait_frames: int = Field(0, ge=0, le=10_000)
    """A third of rollouts begin by waiting for up to this long, for games with timed hazards."""
    keep_lives: bool = True
    """Never go on after a lost life. If false, lives are lost only for points or new cells."""
    avoid_penalties: bool = False
    """Never go on after a negative reward."""
    danger_frames: int = Field(40, ge=0, le=10_000)
    """A state this shortly before such a loss never replaces a safer one."""
    score_share: Probability = 0.3
    """Share of returns that favour high scores; the others favour rare cells."""
    by_score: bool = True
    """If false, points count for nothing, and the search finds a short way to the next stage."""

    @model_validator(mode="after")
    def _fields_fit(self) -> Self:
        if self.cells == "ram" and not self.fields:
            raise ValueError("cells=ram needs search.fields, and this game's config names none")
        if sum(field.role == "stage" for field in self.fields) > 1:
            raise ValueError("only one of search.fields can have the role stage")
        if not (self.by_score or self.stage_name):
            raise ValueError("by_score=false needs a RAM field with the role stage")
        return self

    @property
    def used_fields(self) -> list[RamField]:
        return [field for field in self.fields if self.timed or field.role != "time"]

    @property
    def time_bytes(self) -> int:
        """How many of a RAM cell's last bytes tell the time."""
        return sum(field.role == "time" for field in self.used_fields)

    @property
    def stage_name(self) -> str | None:
        stages = (field.name for field in self.fields if field.role == "stage")
        return next(stages, None) if self.cells == "ram" else None


class ExploreConfig(Section):
    game: str
    """montezuma, pitfall, private_eye, gravitar, pong, or any other ALE game."""
    env: str | None = None
    """In place of an Atari game, a Gymnasium environment by its id, or as module:id."""
    reset_options: ResetOptions | None = None
    """With `env=`, the options of every reset, such as a maze's start and goal."""
    out: str | None = None
    """The demo to write; null for GAME.demo. The search is kept in OUT.search, and resumed."""
    from_demo: str | None = None
    """Search on from the end of this demo."""
    total_frames: Count | None = None
    """Stop after this many frames, over all ranks and resumes; 3e6 if no other end is given."""
    max_minutes: Positive | None = None
    """Stop after searching this long, over all resumes."""
    stop_at_score: Positive | None = None
    """Stop on reaching this score."""
    stop_at_stage: int | None = Field(None, ge=1, le=255)
    """Stop when the stage field, such as Montezuma's count of finished levels, has this value."""
    demos: int = Field(1, ge=1, le=100)
    """Write up to this many different demos: OUT, then OUT-2 and so on."""
    shorten: bool = True
    """Search again along each demo's route, for a shorter entry."""
    seed: Seed = 0
    """Seeds the search."""
    memory_mb: int = Field(1000, ge=1, le=1_000_000)
    """Limit on the archive; past it, the least promising cells are dropped."""
    checkpoint_minutes: Positive = 2.0
    """Time between saves of the search."""
    processes: int | None = Field(None, ge=1, le=4096)
    """Processes per rank; null fills the rank's share of cores."""
    search: SearchConfig = Field(default_factory=SearchConfig)

    @model_validator(mode="after")
    def _goal_can_be_seen(self) -> Self:
        if self.stop_at_stage and not self.search.stage_name:
            raise ValueError("stop_at_stage= needs a RAM field with the role stage")
        if self.stop_at_score and not self.search.by_score:
            raise ValueError("stop_at_score= cannot be used with search.by_score=false")
        if self.env and self.from_demo:
            raise ValueError("from_demo= is for Atari games, and cannot be used with env=")
        return self

    @property
    def has_goal(self) -> bool:
        return bool(self.stop_at_score or self.stop_at_stage)

    @property
    def frame_budget(self) -> int | None:
        return self.total_frames or (None if self.max_minutes or self.has_goal else DEFAULT_FRAMES)

    def share_spent(self, frames: int, seconds: float) -> float:
        """Of whichever limit is nearer."""
        by_frames = frames / (self.frame_budget or math.inf)
        return max(by_frames, seconds / 60 / (self.max_minutes or math.inf))

    def is_goal(self, stage: int, score: float) -> bool:
        """With both goals given, both must hold."""
        reached = stage >= (self.stop_at_stage or 0) and score >= (self.stop_at_score or score)
        return self.has_goal and reached
