"""The settings of `train`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from montezuma_backward.config import components
from montezuma_backward.config.sections import (
    CurriculumConfig,
    HealthConfig,
    ImitationConfig,
    ObservationConfig,
    PeriodicEvaluationConfig,
    PlayConfig,
    PolicyConfig,
    PPOConfig,
    RewardConfig,
    TrackingConfig,
    VectorConfig,
)
from montezuma_backward.config.types import (
    Count,
    Frames,
    Positive,
    ResetOptions,
    Section,
    Seed,
    class_name,
)

# What a trained network's weights depend on, beside its number of units.
_NETWORK_KEYS = (
    *(f"observation.{name}" for name in ("frame_skip", "grey", "height", "width", "stack")),
    *(f"policy.{name}" for name in ("kind", "encoder", "convolutions", "pad_edges", "steps_back")),
    *(f"policy.{name}" for name in ("center_input", "scenes", "close_up", "landmarks")),
    *(f"policy.{name}" for name in ("blind_spots", "gauge", "log_contrast")),
)
# What decides an episode's rewards and whether it succeeds, as keys and whole sections.
_TASK_KEYS = (
    *("reward.", "tracking.", "play."),
    *(f"curriculum.{name}" for name in ("enabled", "allowed_", "end_on_life_loss", "forward")),
)


class TrainConfig(Section):
    game: str
    """montezuma, pitfall, private_eye, gravitar, pong, or any ALE game given a demo."""
    env: str | None = None
    """In place of an Atari game, a Gymnasium environment by its id, or as module:id."""
    reset_options: ResetOptions | None = None
    """With `env=`, the options of every reset, such as a maze's start and goal."""
    mode: int | None = Field(None, ge=0, le=255)
    """ALE's game mode. It is taken from the demo, and null is the game's default."""
    difficulty: int | None = Field(None, ge=0, le=255)
    """ALE's difficulty, also taken from the demo."""
    env_seed: Seed | None = None
    """With `env=`, the seed that evaluation resets with; null for unseen ones."""
    preset: str = "backward"
    """`backward` (reward alone), `paper`, `guided`, `long_route`; with env=, `reverse_forward`."""
    demo: str | tuple[str, ...] | None = None
    """A demo file or a bundled one's name, or a list or folder of them; null for the game's own."""
    default_demo: str | None = None
    """The bundled demo that the game's config names."""
    demo_until_score: Positive | None = None
    """Use the demo only up to where it first has this score."""
    max_demos: Count | None = None
    """Use only this many of the demos, the shortest."""
    run_dir: str | None = None
    """The run's folder, resumed if it holds a run; null for a new one under runs/."""
    total_frames: Count | None = None
    """Stop after this many frames, over all ranks and resumes."""
    max_minutes: Positive | None = None
    """Stop after this much training time, over all resumes."""
    stop_when_mastered: bool | None = None
    """Stop once the demo is mastered; null does so only when there is no budget."""
    seed: Seed = 0
    """Seeds the weights, the environments and the sampling."""
    device: str = "auto"
    """`auto` (CUDA if there is one), `cpu`, `cuda`, `cuda:N` or `mps`."""
    mixed_precision: bool = False
    """Run the convolutions and the dense layer in bfloat16 while training."""
    gradient_backend: Literal["auto", "mpi", "nccl", "gloo"] = "auto"
    """What averages gradients; `auto` is `nccl` if every rank has its own GPU, else `mpi`."""
    starting_point: Frames | None = None
    """Put the starting point at this frame; null for the demo's end."""
    init_from: str | None = None
    """Begin with the network of this checkpoint, run folder or bundled agent."""
    checkpoint_minutes: Positive = 2.0
    """Time between checkpoints."""
    keep_checkpoints: int = Field(3, ge=0)
    """Numbered checkpoints kept beside latest.pt and best.pt, to resume from if it is damaged."""
    tensorboard: bool = True
    """Also write the metrics for TensorBoard."""
    loggers: tuple[Annotated[str, class_name("loggers")], ...] = ()
    """Further places for the metrics: a list of `wandb`, `mlflow` or module:Class."""
    auxiliary_losses: tuple[Annotated[str, class_name("auxiliary_losses")], ...] = ()
    """Losses to add to PPO's, as a list of module:Class."""
    video_every: Count | None = 100
    """Record a video of every Nth episode of the first environment; null for none."""
    observation: ObservationConfig = Field(default_factory=ObservationConfig)
    play: PlayConfig = Field(default_factory=PlayConfig)
    reward: RewardConfig = Field(default_factory=RewardConfig)
    curriculum: CurriculumConfig = Field(default_factory=CurriculumConfig)
    tracking: TrackingConfig = Field(default_factory=TrackingConfig)
    imitation: ImitationConfig = Field(default_factory=ImitationConfig)
    evaluation: PeriodicEvaluationConfig = Field(default_factory=PeriodicEvaluationConfig)
    policy: PolicyConfig = Field(default_factory=PolicyConfig)
    ppo: PPOConfig = Field(default_factory=PPOConfig)
    vector: VectorConfig = Field(default_factory=VectorConfig)
    health: HealthConfig = Field(default_factory=HealthConfig)

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if self.policy.kind != "feedforward" and self.ppo.refresh_steps > self.ppo.rollout_steps:
            raise ValueError("ppo.refresh_steps must not exceed ppo.rollout_steps")
        if not self.env and (self.curriculum.forward or self.reset_options):
            raise ValueError("curriculum.forward and reset_options are for env=, not for Atari")
        if self.env and self.tracking.pace is not None:
            raise ValueError("tracking.pace is for Atari games, and cannot be used with env=")
        if self.starting_point and not self.curriculum.enabled:
            raise ValueError("starting_point= needs curriculum.enabled=true")
        if (oldest := max(self.policy.steps_back or [0])) >= self.observation.stack:
            raise ValueError(f"policy.steps_back needs observation.stack={oldest + 1} or more")
        if self.policy.close_up and not self.policy.scenes:
            raise ValueError("policy.close_up needs policy.scenes=1 or more")
        if self.policy.log_contrast and (self.policy.gauge or not self.policy.scenes):
            raise ValueError("policy.log_contrast needs policy.scenes, and no policy.gauge")
        return self

    @property
    def stops_when_mastered(self) -> bool:
        if self.stop_when_mastered is None:
            return self.total_frames is None and self.max_minutes is None
        return self.stop_when_mastered

    def budget_spent(self, frames: int, seconds: float) -> float:
        """The share of whichever budget is nearer its end; 0 if there is none."""
        return max(
            frames / self.total_frames if self.total_frames else 0.0,
            seconds / (60 * self.max_minutes) if self.max_minutes else 0.0,
        )

    def network_settings(self) -> dict[str, Any]:
        """By dotted key, all that this config's weights depend on."""
        flat = self.flat()
        return {key: flat[key] for key in (*_NETWORK_KEYS, f"policy.{self.policy.units_key}")}

    def task_changes(self, earlier: "TrainConfig") -> list[str]:
        """The keys by which results under `earlier` no longer say how good an agent is."""
        ours, theirs = self.flat(), earlier.flat()
        return [key for key in ours if key.startswith(_TASK_KEYS) and ours[key] != theirs[key]]

    def network_changes(self, trained: "TrainConfig") -> list[str]:
        """The settings of `trained`, as key=value, that its weights need and this config lacks."""
        ours = self.network_settings()
        return [
            f"{key}={value}".replace(" ", "")
            for key, value in trained.network_settings().items()
            if ours.get(key, value) != value
        ]

    def own_classes(self) -> dict[str, list[str]]:
        """By key, the user's own classes that this config names."""
        named = {}
        for key in components.BUILT_IN:
            names = self.get(key) if key in components.LIST_KEYS else [self.get(key) or ""]
            named[key] = list(filter(components.is_own, names))
        return {key: names for key, names in named.items() if names}
