"""Train an agent on a sparse-reward Atari game from one demonstration."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from montezuma_backward._moved import MovedModules

if TYPE_CHECKING:
    from montezuma_backward.algorithms.auxiliary import AuxiliaryLoss
    from montezuma_backward.curriculum.manager import ResetManager
    from montezuma_backward.curriculum.replay_reset import ReplayResetEnv
    from montezuma_backward.curriculum.start_rule import StartRule
    from montezuma_backward.demos.demo import Demo
    from montezuma_backward.demos.importing import import_demos
    from montezuma_backward.demos.minari_datasets import export_demos
    from montezuma_backward.envs.replay import Restorable
    from montezuma_backward.evaluation.agent import load_agent
    from montezuma_backward.loggers.logger import Logger
    from montezuma_backward.models.encoder import Encoder
    from montezuma_backward.models.memory import Memory

__all__ = [
    "AuxiliaryLoss",
    "Demo",
    "Encoder",
    "Logger",
    "Memory",
    "ReplayResetEnv",
    "ResetManager",
    "Restorable",
    "StartRule",
    "export_demos",
    "import_demos",
    "load_agent",
]

# Imported on first use, so that workers and other learners never pay for torch.
_MODULES = {
    "AuxiliaryLoss": "algorithms.auxiliary",
    "Demo": "demos.demo",
    "Encoder": "models.encoder",
    "Logger": "loggers.logger",
    "Memory": "models.memory",
    "ReplayResetEnv": "curriculum.replay_reset",
    "ResetManager": "curriculum.manager",
    "Restorable": "envs.replay",
    "StartRule": "curriculum.start_rule",
    "export_demos": "demos.minari_datasets",
    "import_demos": "demos.importing",
    "load_agent": "evaluation.agent",
}

sys.meta_path.append(MovedModules())
# Idle torch threads would spin, which makes training several times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
