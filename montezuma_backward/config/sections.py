"""The sections of `train`'s config. Each part of the package receives only its own."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from montezuma_backward.config.types import (
    MAX_EPISODE_FRAMES,
    RAM_BYTES,
    Area,
    Count,
    Frames,
    Positive,
    Probability,
    Section,
    Side,
    Weight,
    Width,
    class_name,
)


class ObservationConfig(Section):
    frame_skip: int = Field(4, ge=1, le=60)
    """Frames per agent step; the last two are max-pooled."""
    grey: bool = True
    """Grey if true, RGB if false."""
    height: int = Field(105, ge=1, le=250)
    """Rows after resizing."""
    width: int = Field(80, ge=1, le=160)
    """Columns after resizing."""
    stack: int = Field(4, ge=1, le=32)
    """Steps that one observation shows."""
    scale_to_float: bool = False
    """Give float32 in [0, 1] in place of uint8."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.stack, self.height, self.width, *(() if self.grey else (3,)))


class PlayConfig(Section):
    sticky: float = Field(0.0, ge=0, lt=1)
    """Probability, per frame, that the previous action is repeated."""
    epsilon: Probability = 0.0
    """Probability, per step, that a random action replaces the agent's."""
    noop_max: int = Field(0, ge=0, le=1000)
    """At the game's start, begin with 1 to this many no-op frames."""
    fire_on_reset: bool = False
    """At the game's start, press FIRE for one step, for games that wait for it."""
    max_episode_frames: Count = MAX_EPISODE_FRAMES
    """Episodes are truncated at this length."""


class RewardConfig(Section):
    clip: bool = True
    """Learn from the sign of each reward."""
    scale: Positive = 1.0
    """Multiplies rewards, after any clipping."""
    demo_value: Positive | None = None
    """If set, rewards are also scaled so that the demos' mean discounted return is this."""
    failure: Weight = 0.0
    """Taken off when an episode ends without success."""
    stall: Weight = 0.0
    """Taken off as well if it fell behind: a stall can end a game, and a death costs one life."""
    progress: Weight = 0.03
    """With tracking, the reward for each step of the demo's route that is gained."""


class CurriculumConfig(Section):
    enabled: bool = True
    """If false, every episode begins at the game's start and may lag the demo freely."""
    start_rule: Annotated[str, class_name("curriculum.start_rule")] = "backward"
    """`backward`, `segments` (from several rewards), `failures`, `frontier`, or module:Class."""
    forward: bool = False
    """With `env=`, go on from the demos to the environment's own starts, and evaluate on those."""
    power_on_share: float = Field(0.0, ge=0, le=1)
    """Share of episodes that begin at the game's start, whatever the rule."""
    reward_start_share: float = Field(0.0, ge=0, le=1)
    """Share of the others that begin in the window before one of the demo's rewards."""
    window_frames: int = Field(320, ge=1, le=100_000)
    """Starts are spread over this many frames, up to the starting point or the failure."""
    threshold: float = Field(0.2, gt=0, le=1)
    """Success rate in the window above which the starting point moves back."""
    retreat_frames: int = Field(100, ge=1, le=100_000)
    """The furthest that the starting point moves forward at once."""
    min_episodes: Count = 32
    """Episodes from the window, over all ranks, between two moves."""
    later_start_share: float = Field(0.2, ge=0, lt=1)
    """Share of episodes that start anywhere after the starting point; for `failures`, anywhere."""
    failure_memory: Count = 64
    """Episodes through a bin of the demo over which its failure rate is measured."""
    reach_failures: Positive | None = 6.0
    """A bin gets 1/e of its starts if this many failures are expected on the way there."""
    allowed_lag: int = Field(50, ge=0, le=MAX_EPISODE_FRAMES)
    """An episode fails when its score is this many frames behind the demo's."""
    allowed_deficit: Weight = 0.0
    """Points by which it may trail even that, and still succeed."""
    end_on_life_loss: bool = True
    """End an episode at a lost life, unless the demo loses one there too."""
    extra_frames_log: float = Field(7.0, ge=0, le=20)
    """After a success, play goes on for exp(U(0, this)) frames."""
    explore_frames: Frames = 100
    """Frames after a start in the window in which the policy's logits are scaled."""
    explore_logit_scale: Positive = 0.5
    """That scale."""
    mastery_rate: float = Field(0.7, gt=0, le=1)
    """Success rate from the game's start at which the demo counts as mastered."""
    mastery_episodes: Count = 100
    """Episodes over which that rate is measured."""

    def window_steps(self, frames_per_step: int) -> int:
        return max(self.window_frames // frames_per_step, 1)


class RamByte(Section):
    """`ram[address] & mask`, and what it means."""

    name: str
    address: int = Field(ge=0, lt=RAM_BYTES)
    mask: int = Field(255, ge=1, le=255)


class Elsewhere(Section):
    """While the byte at `when` has one of the values `is_in`, a field is at this `address`."""

    address: int = Field(ge=0, lt=RAM_BYTES)
    when: int = Field(ge=0, lt=RAM_BYTES)
    is_in: tuple[Annotated[int, Field(ge=0, le=255)], ...]


class MovingByte(RamByte):
    """A game may draw the player with another sprite in some rooms."""

    elsewhere: tuple[Elsewhere, ...] = ()


class TrackedByte(MovingByte):
    within: int = Field(0, ge=0, le=255)


class TrackingConfig(Section):
    enabled: bool = False
    """Reward progress along the demo's route, and give each episode a near goal on it."""
    match: Literal["auto", "ram", "screen"] = "auto"
    """How the agent is found on the route; `auto` is `ram` if there are fields, else `screen`."""
    fields: tuple[TrackedByte, ...] = Field((), max_length=RAM_BYTES)
    """The RAM that must match the demo's: name, address and, if needed, mask, within, elsewhere."""
    pace: int | None = Field(None, ge=0, lt=RAM_BYTES)
    """In place of a route, the address of a count of turns or gates. Each count is progress."""
    skip_loops: bool = True
    """Leave out of the route the demo's waits, and its detours that gain nothing."""
    lookahead_frames: int = Field(48, ge=1, le=10_000)
    """The agent is looked for this far along the route, and as far back."""
    patience_frames: Count = 120
    """An episode fails when it gains no ground for this much longer than the demo needed."""
    stray_frames: Count | None = None
    """If set, an episode also fails when it is at no waypoint for longer than this."""
    fail_at_penalty: bool = False
    """An episode also fails at a negative reward that is worse than the demo's near there."""
    goal_frames: Count = 512
    """The goal lies this far along the route; from the game's start it is the demo's end."""
    own_start_share: Probability = 0.0
    """Share of starts that use the agent's own last state at that place, not the demo's."""
    delay_share: Probability = 0.0
    """Share of starts that first stand still for a random time, so that timed hazards move on."""
    delay_frames: int = Field(256, ge=1, le=10_000)
    """The longest such delay: the period of the game's slowest hazard."""
    next_life_share: Probability = 0.0
    """Share of lost lives after which the next episode is the game's next life."""

    @model_validator(mode="after")
    def _has_fields(self) -> Self:
        if self.match == "ram" and not self.fields:
            raise ValueError("match=ram needs tracking.fields, and this game's config names none")
        return self

    @property
    def reads_ram(self) -> bool:
        return bool(self.fields) and self.match != "screen"


class ImitationConfig(Section):
    weight: Weight = 0.0
    """Weight of the cloning loss on the demo's actions, in every minibatch; 0 for none."""
    final_share: Weight = 1.0
    """The weight falls in a straight line to this share of itself as the budget is spent."""
    batch_steps: int = Field(64, ge=1, le=65_536)
    """Demo steps in each minibatch, on each rank."""
    first_batches: Frames = 0
    """Minibatches of imitation alone, before any play; with init_from=, none unless given."""
    smoothing: Probability = 0.05
    """Share of each label that is spread over all actions."""
    wait_frames: Frames = 0
    """With tracking, also imitate the loops left out of the route, up to this length."""
    release_fire: bool = False
    """Imitate a press of FIRE only where it changes the game."""

    @property
    def enabled(self) -> bool:
        return bool(self.weight or self.first_batches)


class PeriodicEvaluationConfig(Section):
    share: float = Field(0.0, ge=0, lt=1)
    """Share of frames spent on whole sticky episodes that pick best.pt; 0 for none."""
    episodes: int = Field(16, ge=1, le=4096)
    """Episodes in each evaluation, shared out among the ranks and rounded up."""


class PolicyConfig(Section):
    kind: Annotated[str, class_name("policy.kind")] = "feedforward"
    """The memory: `feedforward` for none, `gru`, or module:Class."""
    encoder: Annotated[str, class_name("policy.encoder")] | None = None
    """`convolutional`, `mlp`, `flat` or module:Class; null picks by the observation's shape."""
    convolutions: tuple[tuple[Width, Count, Count], ...] = Field(
        ((32, 8, 8), (32, 3, 2)), min_length=1, max_length=32
    )
    """[channels, kernel, stride] of each layer."""
    pad_edges: bool = True
    """Pad the right and bottom edges, which a stride that does not fit would leave unseen."""
    steps_back: tuple[Frames, ...] | None = Field(None, min_length=1)
    """Of the stack, read only the newest frame and those this many steps older; null for all."""
    center_input: bool = True
    """Show the newest frame less the demo's mean frame, and its differences from older ones."""
    scenes: int = Field(0, ge=0, le=256)
    """Background subtraction: remove the nearest of this many from the demo, and say which."""
    all_scenes: bool = False
    """Add to those until every room of the demo has its own, up to 256."""
    log_contrast: bool = False
    """Put differences from the background on a log scale, for faint ones; needs scenes."""
    close_up: tuple[Side, Side] | None = None
    """[rows, columns] of an egocentric crop, centred on the player; needs scenes. Null for none."""
    landmarks: bool = False
    """With close_up, also show the background around the player, and its place on the screen."""
    blind_spots: tuple[Area, ...] = ()
    """[top, bottom, left, right] of areas that the policy cannot see, as shares of the screen."""
    gauge: Area | None = None
    """Such an area, as of the score, whose content conditions the encoder through FiLM."""
    feedforward_units: Width = 256
    """Width of the dense layer in the feed-forward form."""
    gru_units: Width = 256
    """Width of the dense layer and of the GRU, in a policy with a memory."""
    warmup_frames: Frames = 512
    """Burn-in: demo frames before a start over which the memory's first state is computed."""
    eval_logit_scale: Positive = 2.0
    """Multiplies the logits of a trained agent."""

    @property
    def units_key(self) -> str:
        return "feedforward_units" if self.kind == "feedforward" else "gru_units"


class PPOConfig(Section):
    rollout_steps: int = Field(16, ge=1, le=65_536)
    """Steps per environment and update."""
    refresh_steps: int = Field(8, ge=0)
    """Earlier steps run again after an update to refresh the memory's state."""
    epochs: Count = 2
    """Passes over each rollout."""
    minibatches: Count = 4
    """Gradient steps per pass."""
    clip: Positive = 0.2
    """Limit on the probability ratio's distance from 1."""
    value_clip: Positive | None = None
    """Limit on the value's change; null for none."""
    discount: Probability = 0.99
    """Per step."""
    demo_discount: Annotated[float, Field(gt=0, lt=1)] | None = None
    """If set, the discount is raised until it is at least this over the demos' mean length."""
    gae_lambda: Probability = 0.85
    """Trades the advantage's bias (0) against its variance (1)."""
    learning_rate: Positive = 1e-3
    """Adam's step size."""
    target_kl: Positive | None = None
    """If set, the step size adapts, up to `learning_rate`, to keep an update's KL near this."""
    final_learning_rate_share: Weight = 1.0
    """The step size falls in a straight line to this share of itself as the budget is spent."""
    adam_epsilon: Positive = 1e-5
    """Added to Adam's denominator."""
    l2: Weight = 0.0
    """Weight of half the squared norm of the parameters."""
    entropy_weight: Weight = 0.02
    """Weight of the entropy bonus."""
    final_entropy_share: Weight = 1.0
    """That weight falls in a straight line to this share of itself as the budget is spent."""
    value_weight: Weight = 5.0
    """Weight of the value loss."""
    max_grad_norm: Positive | None = 0.5
    """Gradients are scaled down to this norm; null for no limit."""


class VectorConfig(Section):
    total_envs: Annotated[int, Field(ge=1, le=1_000_000)] = 64
    """Environments shared out among the ranks, rounded up, at least 4 to each."""
    envs_per_rank: Annotated[int, Field(ge=1, le=4096)] | None = None
    """If set, takes the place of `total_envs`."""
    workers: Annotated[int, Field(ge=0)] | None = None
    """Worker processes per rank; 0 runs in-process, null fills the rank's share of cores."""

    def envs_on_each(self, ranks: int) -> int:
        return self.envs_per_rank or max(-(-self.total_envs // ranks), min(4, self.total_envs))


class HealthConfig(Section):
    worker_seconds: Positive = 120.0
    """A worker that has not answered for this long is replaced."""
    worker_deaths: int = Field(3, ge=0)
    """Workers that a rank may lose within an hour; at one more the run saves and ends."""
    rank_seconds: float = Field(300.0, ge=1)
    """The job ends when a rank has been silent, or made no progress, for this long."""
    stall_frames: Count = 2_000_000
    """Warn when the starting point has not moved back in this many frames of training."""
