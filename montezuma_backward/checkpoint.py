"""The file that holds an agent and, in a run folder, all that resuming needs."""

import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from montezuma_backward.config import TrainConfig
from montezuma_backward.errors import UserError
from montezuma_backward.files import atomic_write, user_path
from montezuma_backward.ppo.networks import Policy
from montezuma_backward.run_folder import RunFolder

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    config: TrainConfig
    action_count: int
    weights: dict[str, torch.Tensor]
    demo: dict[str, Any]  # digest, frames, score, origin
    frames: int
    seconds: float
    trainer: dict[str, Any] | None = None  # left out of agent files

    def save(self, path: Path) -> None:
        content = vars(self) | {
            "format_version": FORMAT_VERSION,
            "config": self.config.model_dump(mode="json"),
            "weights": {name: tensor.cpu() for name, tensor in self.weights.items()},
        }
        with atomic_write(path) as file:
            torch.save(content, file)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Checkpoint":
        """Read a checkpoint, or the best one of a run folder. Nothing in it is executed."""
        path = locate(path)
        try:
            # torch does not check the archive's checksums, and would load altered weights.
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():
                    raise zipfile.BadZipFile
            content = torch.load(path, map_location="cpu", weights_only=True)
            version = content.pop("format_version")
            if version <= FORMAT_VERSION:
                return cls(**content | {"config": TrainConfig(**content["config"])})
        except PermissionError:
            raise
        except Exception as error:  # A damaged archive can raise nearly anything.
            raise UserError(
                f"{path} is damaged, or not a checkpoint of montezuma_backward. Use another."
            ) from error
        raise UserError(
            f"{path} has format version {version} and this release reads up to {FORMAT_VERSION}. "
            "Upgrade montezuma_backward."
        )

    def policy(self) -> Policy:
        policy = Policy(self.config.observation.shape, self.action_count, self.config.policy)
        policy.load_state_dict(self.weights)
        return policy


def locate(path: str | os.PathLike[str]) -> Path:
    """The checkpoint file that `path` stands for."""
    path = user_path(path)
    for candidate in (path, RunFolder(path).best, RunFolder(path).latest):
        if candidate.is_file():
            return candidate
    raise UserError(f"There is no checkpoint at {path}. Give a .pt file or a run folder.")
