"""Settings: their typed sections, and how they are composed from keys and files."""

from montezuma_backward.config.evaluate import EvaluateConfig
from montezuma_backward.config.sections import (
    CurriculumConfig,
    HealthConfig,
    ImitationConfig,
    ObservationConfig,
    PeriodicEvaluationConfig,
    PlayConfig,
    PolicyConfig,
    PPOConfig,
    RamByte,
    RewardConfig,
    TrackedByte,
    TrackingConfig,
    VectorConfig,
)
from montezuma_backward.config.train import TrainConfig
from montezuma_backward.config.types import MAX_EPISODE_FRAMES, STICKY, Section

TrialConfig = PeriodicEvaluationConfig  # its name in earlier releases

__all__ = [
    "MAX_EPISODE_FRAMES",
    "STICKY",
    "CurriculumConfig",
    "EvaluateConfig",
    "HealthConfig",
    "ImitationConfig",
    "ObservationConfig",
    "PPOConfig",
    "PeriodicEvaluationConfig",
    "PlayConfig",
    "PolicyConfig",
    "RamByte",
    "RewardConfig",
    "Section",
    "TrackedByte",
    "TrackingConfig",
    "TrainConfig",
    "VectorConfig",
]
