"""The layout of a run's folder, and the claim that one job has on it."""

from dataclasses import dataclass
from pathlib import Path

import yaml
from filelock import FileLock

from montezuma_backward.config import TrainConfig
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import atomic_write, claim, remove_partials

_DIGITS = 14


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
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def videos(self) -> Path:
        return self.path / "videos"

    def demo(self, number: int) -> Path:
        return self.path / "demos" / f"{number}.demo"

    @property
    def latest(self) -> Path:
        return self.path / "checkpoints" / "latest.pt"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.pt"

    def former_best(self, frames: int) -> Path:
        return self.best.with_name(f"best-before-{frames}.pt")

    def numbered(self, frames: int) -> Path:
        return self.latest.with_name(f"frames-{frames:0{_DIGITS}}.pt")

    def _all_numbered(self) -> list[Path]:
        return sorted(self.latest.parent.glob(f"frames-{'[0-9]' * _DIGITS}.pt"), reverse=True)

    def resumable(self) -> list[Path]:
        """The checkpoints to resume from, in the order to try them."""
        return [path for path in (self.latest, *self._all_numbered()) if path.is_file()]

    def prune(self, frames: int, keep: int) -> None:
        """Keep the last `keep` up to `frames`. Later ones are of a run that was rolled back."""
        passed = [path for path in self._all_numbered() if path <= self.numbered(frames)]
        for path in passed[keep:]:
            path.unlink(missing_ok=True)

    def claim(self) -> FileLock:
        refusal = f"Another job is training in {self.path}. Stop it, or give another run_dir=."
        lock = claim(self.path / ".lock", refusal)
        for folder in (self.path, self.latest.parent, self.videos, self.demo(0).parent):
            remove_partials(folder)
        return lock

    def runs(self) -> list["RunFolder"]:
        """This folder if it is a run, and the runs directly in it, such as a sweep's."""
        inside = sorted(self.path.iterdir()) if self.path.is_dir() else []
        return [run for run in map(RunFolder, (self.path, *inside)) if run.metrics.is_file()]

    def refuse_if_used(self) -> None:
        """Starting afresh must not overwrite an earlier run's or another program's files."""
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
