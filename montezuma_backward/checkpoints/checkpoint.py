"""The file that holds an agent and, in a run folder, all that resuming needs."""

import io
import os
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from pydantic import ConfigDict, PositiveInt, TypeAdapter
from pydantic.dataclasses import dataclass

from montezuma_backward.checkpoints.migrations import FORMAT_VERSION, migrated
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import TrainConfig, components
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.envs.tasks.making import is_plain_id
from montezuma_backward.errors import UserError, warn
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.files import atomic_write, bundled_names, or_bundled
from montezuma_backward.runtime.pickle_limits import check_pickle

MAX_BYTES = 512 * 2**20

# Fewer than `weights_only` allows: that includes `bytearray(n)`, for any n.
_GLOBALS = {
    "collections OrderedDict",
    "torch._utils _rebuild_tensor_v2",
    *(f"torch {kind}Storage" for kind in ("Byte", "Char", "Short", "Int", "Long", "Bool")),
    *(f"torch {kind}Storage" for kind in ("Half", "BFloat16", "Float", "Double")),
}
# They do not change what a run learns.
_OPERATIONAL_KEYS = (
    *("run_dir", "device", "gradient_backend", "checkpoint_minutes", "keep_checkpoints"),
    *("tensorboard", "loggers", "video_every", "health"),
)
_DEMO_FACTS = TypeAdapter(tuple[str, int, float, str])
_GOAL: TypeAdapter[Goal | None] = TypeAdapter(Goal | None)


class DamagedError(UserError):
    """The file is not a whole checkpoint."""


@dataclass(frozen=True, config=ConfigDict(arbitrary_types_allowed=True, defer_build=True))
class Checkpoint:
    config: TrainConfig
    action_count: int
    weights: dict[str, torch.Tensor]
    demo: dict[str, Any]  # digest, frames, score, origin
    frames: int
    seconds: float
    trainer: dict[str, Any] | None = None  # left out of agent files
    observation_shape: tuple[PositiveInt, ...] | None = None  # None for the config's

    def save(self, *paths: Path) -> None:
        content = vars(self) | {
            "format_version": FORMAT_VERSION,
            "config": self.config.model_dump(mode="json"),
            "weights": {name: tensor.cpu() for name, tensor in self.weights.items()},
        }
        # Through memory, because torch reports a full disk as an internal error.
        torch.save(content, data := io.BytesIO())
        for path in paths:
            with atomic_write(path) as file:
                file.write(data.getbuffer())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Checkpoint":
        """Read a checkpoint, a bundled agent or a run folder's best. Nothing in it is executed."""
        path = locate(path)
        # One open file throughout: a running job may replace it at any moment.
        with path.open("rb") as file:
            try:
                content = _read(file)
                version = content.pop("format_version")
                if version <= FORMAT_VERSION:
                    return cls(**migrated(content, max(version, 1)))._checked()
            except Exception as error:  # A damaged archive can raise nearly anything.
                cause = f" ({error})" if type(error) is ValueError else ""
                raise DamagedError(
                    f"{path} is damaged, or not a checkpoint of montezuma_backward{cause}. "
                    "Use another."
                ) from error
        raise UserError(
            f"{path} has format version {version} and this release reads up to {FORMAT_VERSION}. "
            "Upgrade montezuma_backward."
        )

    def _checked(self) -> "Checkpoint":
        _DEMO_FACTS.validate_python([self.demo[k] for k in ("digest", "frames", "score", "origin")])
        _GOAL.validate_python(self.demo.get("goal"))
        # A network of the user's own may hold a mask of infinities.
        is_bad = torch.isnan if self.has_own_network else lambda weights: ~weights.isfinite()
        if any(is_bad(weights).any() for weights in self.weights.values()):
            raise ValueError("its weights are not finite")
        if not self.has_own_network:
            self.policy()
        return self

    def experiment(self) -> str:
        """The same for runs that differ only in their seed."""
        settings = self.config.model_dump_json(exclude={"seed", "demo", *_OPERATIONAL_KEYS})
        return f"{self.demo['digest']} {settings}"

    @property
    def has_own_network(self) -> bool:
        return not self.config.own_classes().keys().isdisjoint(components.NETWORK_KEYS)

    def trusting(self, named: Mapping[str, Any]) -> "Checkpoint":
        """With the classes that the user has named again, by key, in place of the stored ones.

        A class may have moved to another module since, as one first defined in a script has.
        """
        changes = {
            key: components.named_again(self.config.get(key), named.get(key))
            for key in self.config.own_classes()
        }
        return replace(self, config=self.config.replaced(changes))

    def trusting_network(self, checked: TrainConfig) -> "Checkpoint":
        """For any rank, once rank 0 has checked that the user named the network of `checked`."""
        return self.trusting({key: checked.get(key) for key in components.NETWORK_KEYS})

    def require_trusted(self, keys: Iterable[str], called: Mapping[str, str] | None = None) -> None:
        """`called` has what the user calls a key, where that is not the key itself."""
        for key in keys:
            for name in self.config.own_classes().get(key, ()):
                components.require_trusted((called or {}).get(key, key), name)

    @property
    def needs_import(self) -> bool:
        return bool(self.config.env and not is_plain_id(self.config.env))

    @property
    def goal(self) -> Goal | None:
        return _GOAL.validate_python(self.demo.get("goal"))

    def naming_env(self, named: str | None) -> "Checkpoint":
        """With the user's `module:id` in place of a bare id, which a script registered."""
        if named and self.config.env and named.rpartition(":")[2] == self.config.env:
            return replace(self, config=self.config.replaced({"env": named}))
        return self

    def require_env(self, named: str | None) -> None:
        """Making `module:id` imports the module, and a file alone must never run code."""
        if self.config.env and self.config.env != named and (named or self.needs_import):
            raise UserError(
                f"The agent plays in {self.config.env!r}, which is code that has to be imported. "
                "If you trust it, name it again with env=."
            )

    def policy(self) -> Policy:
        self.require_trusted(components.NETWORK_KEYS)
        shape = self.observation_shape or self.config.observation.shape
        bounds = self.weights.get("distribution.bounds")  # continuous actions have them
        policy = Policy(
            shape,
            self.action_count,
            self.config.policy,
            False,
            None if bounds is None else bounds.numpy(),
        )
        try:
            policy.load_state_dict(self.weights)
        except RuntimeError as error:
            raise UserError(
                f"The weights do not fit the network: {str(error).splitlines()[-1].strip()} "
                "Use the classes as they were when it was trained."
            ) from error
        return policy


def _read(file: io.BufferedReader) -> dict[str, Any]:
    too_large = ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    if os.fstat(file.fileno()).st_size > MAX_BYTES:
        raise too_large
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_BYTES:
            raise too_large
        # torch does not check the archive's checksums, and would load altered weights.
        if archive.testzip() or len(set(archive.namelist())) < len(members):
            raise zipfile.BadZipFile
        (index,) = (m for m in members if m.filename.lower().endswith(".pkl"))
        check_pickle(archive.read(index), _GLOBALS)
    file.seek(0)
    if index.header_offset:  # torch would read whatever comes first, in its older format
        raise zipfile.BadZipFile
    with warnings.catch_warnings(action="ignore"):
        return dict(torch.load(file, map_location="cpu", weights_only=True))


def locate(path: str | os.PathLike[str]) -> Path:
    """The checkpoint file that `path` stands for."""
    path = or_bundled(path, "agents")
    for candidate in (path, RunFolder(path).best, *RunFolder(path).resumable()):
        if candidate.is_file():
            return candidate
    raise UserError(
        f"There is no checkpoint at {path}. Give a .pt file, a run folder or a bundled agent: "
        f"{', '.join(bundled_names('agents'))}."
    )


def newest_whole(folder: RunFolder) -> Checkpoint | None:
    """What a run resumes from, or None if the folder has no checkpoint."""
    damaged = None
    for path in folder.resumable():
        try:
            checkpoint = Checkpoint.load(path)
        except DamagedError as error:
            damaged = damaged or error
            continue
        if path != folder.latest:
            warn(f"{folder.latest} is damaged or missing. Resuming from {path.name}.")
        return checkpoint
    if damaged:
        raise UserError(
            f"Every checkpoint that {folder.path} could resume from is damaged. Restore one as "
            "checkpoints/latest.pt, or give another run_dir= and, if best.pt opens, init_from=."
        ) from damaged
    return None
