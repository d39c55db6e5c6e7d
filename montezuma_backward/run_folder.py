"""The layout of a run's folder, and the claim that one job has on it."""

from dataclasses import dataclass
from pathlib import Path

import yaml
from filelock import FileLock

from montezuma_backward.config import TrainConfig
from montezuma_backward.errors import UserError
from montezuma_backward.files import atomic_write, claim


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def latest(self) -> Path:
        return self.path / "checkpoints" / "latest.pt"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.pt"

    def claim(self) -> FileLock:
        refusal = f"Another job is training in {self.path}. Stop it, or give another run_dir=."
        return claim(self.path / ".lock", refusal)

    def refuse_if_foreign(self) -> None:
        """Starting afresh must not overwrite an earlier run's or another program's files."""
        if not self.latest.exists():
            for path in (self.best, self.metrics, self.config):
                if path.exists():
                    raise UserError(
                        f"{self.path} holds {path.name} but no checkpoints/latest.pt to resume "
                        "from. Give another run_dir=, or empty this one."
                    )

    def write_config(self, config: TrainConfig) -> None:
        content = config.model_dump(mode="json")
        with atomic_write(self.config) as file:
            yaml.safe_dump(content, file, sort_keys=False, allow_unicode=True, encoding="utf-8")
