"""The settings of `evaluate`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from montezuma_backward.config.types import (
    MAX_EPISODE_FRAMES,
    Count,
    Section,
    Seed,
    class_name,
)

ProtocolName = Literal["sticky", "noops", "sticky_noops", "epsilon", "deterministic", "stock"]


class NetworkClasses(Section):
    encoder: Annotated[str, class_name("policy.encoder")] | None = None
    """The policy.encoder= that the agent was trained with, if it is your own class."""
    kind: Annotated[str, class_name("policy.kind")] | None = None
    """The same for policy.kind=."""


class EvaluateConfig(Section):
    checkpoint: str
    """A checkpoint, a bundled agent's name or a run folder; a list or a sweep compares them."""
    env: str | None = None
    """The env= that the agent was trained with, if that is module:id."""
    episodes: int = Field(100, ge=1, le=1_000_000)
    """Episodes to play."""
    protocol: ProtocolName = "sticky"
    """`sticky`, `noops`, `sticky_noops`, `epsilon`, `deterministic`, or `stock` (the default
    outside Atari). A list, or `all`, compares them."""
    seed: Seed = 0
    """With an episode's number, decides all of its randomness."""
    out: str | None = None
    """Folder for results.json and the video; null for a new one under evaluations/."""
    video: bool = True
    """Record a video of the first episode."""
    window: bool = False
    """Show the play in a window, one episode after another. Closing it lets the rest run fast."""
    save_demo: Literal["best"] | Count | None = None
    """Save an episode as a demo: `best`, or its number from 1."""
    minari: str | None = None
    """Also write the episodes as a Minari dataset with this id, such as montezuma/agent-v0."""
    max_episode_frames: Count = MAX_EPISODE_FRAMES
    """Episodes are cut at this length."""
    max_frames_without_reward: Count | None = None
    """End an episode that has had no reward for this long, as when the agent is stuck."""
    end_on_life_loss: bool = False
    """Play one life only."""
    stop_at_score: float | None = None
    """End an episode once it has this score."""
    processes: Count | None = None
    """Processes per rank; null fills the rank's share of cores."""
    policy: NetworkClasses = Field(default_factory=NetworkClasses)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if isinstance(self.save_demo, int) and self.save_demo > self.episodes:
            raise ValueError(f"save_demo={self.save_demo} needs episodes={self.save_demo} or more")
        return self
