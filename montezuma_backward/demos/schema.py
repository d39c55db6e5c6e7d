"""The keys of a demo file, and the checks that need no emulator."""

from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from montezuma_backward.config.types import RAM_BYTES, ResetOptions, Seed
from montezuma_backward.demos.safe_pickle import load_dict
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import bundled_names

FORMAT_VERSION = 2
MAX_FILE_BYTES = 128 * 2**20
MAX_FRAMES = 2_000_000

_PerFrame = Field(max_length=MAX_FRAMES + 1, fail_fast=True)
_Byte = Annotated[int, Field(ge=0, le=255)]
_Frame = Annotated[int, Field(ge=0, le=MAX_FRAMES)]
_State = Annotated[
    bytes,
    BeforeValidator(lambda state: state.tobytes() if isinstance(state, np.ndarray) else state),
]


class DemoFile(BaseModel):
    """A demo as it is stored. 2018 files have no `format_version`, and nothing after it."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    actions: Annotated[list[_Byte], _PerFrame]
    rewards: Annotated[list[float], _PerFrame]
    lives: Annotated[list[Annotated[int, Field(ge=-(2**31), lt=2**31)]], _PerFrame] = []
    checkpoints: Annotated[list[_State], _PerFrame] = []
    checkpoint_action_nr: Annotated[list[_Frame], _PerFrame] = []
    format_version: int | None = Field(None, ge=1, le=FORMAT_VERSION)
    game: str | None = Field(None, max_length=100)
    rom_md5: str = ""
    ale_version: str = ""
    checkpoint_crc32: Annotated[list[int], _PerFrame] = []
    patches: dict[_Frame, dict[Annotated[int, Field(ge=0, lt=RAM_BYTES)], _Byte]] = {}
    origin: str = ""
    # Since version 2.
    mode: _Byte | None = None
    difficulty: _Byte | None = None
    seed: Seed = 0
    options: ResetOptions = {}
    continuous: bool = False

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        frames = len(self.actions)
        if not 0 < frames <= MAX_FRAMES:
            raise ValueError(f"it has {frames:,} actions, and a demo has 1 to {MAX_FRAMES:,}")
        # Some 2018 recordings begin with a reward that belongs to no action.
        if len(self.rewards) == frames + 1 and self.rewards[0] == 0:
            del self.rewards[0]
        if len(self.rewards) != frames:
            raise ValueError(f"it has {frames:,} actions but {len(self.rewards):,} rewards")
        if len(self.checkpoints) != len(self.checkpoint_action_nr):
            raise ValueError("checkpoints and checkpoint_action_nr differ in length")
        return self


class ContinuousDemoFile(DemoFile):
    actions: Annotated[list[Annotated[list[float], Field(min_length=1)]], _PerFrame]  # type: ignore[assignment]

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if len(set(map(len, self.actions))) > 1:
            raise ValueError("its actions differ in length")
        return self


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        names = ", ".join(bundled_names("demos"))
        raise UserError(f"There is no such file. Check the path, or name a bundled demo: {names}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"It is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    return path.read_bytes()


class NoRewardsError(UserError):
    """The file has to be imported as a recording."""


def parse(data: bytes) -> DemoFile:
    content = load_dict(data)
    if not {"rewards", "format_version"} & content.keys():
        raise NoRewardsError("It is not a demo: it holds no rewards.")
    return validated(content)


def validated(content: dict[Any, Any]) -> DemoFile:
    version = content.get("format_version")
    if isinstance(version, int) and FORMAT_VERSION < version < 2**31:
        raise UserError(
            f"It has format version {version} and this release reads up to {FORMAT_VERSION}. "
            "Upgrade montezuma_backward."
        )
    try:
        kind = ContinuousDemoFile if content.get("continuous") else DemoFile
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(repr(part).strip("'")[:40] for part in first["loc"])
        problem = (
            f"{place}: {first['msg']}" if place else first["msg"].removeprefix("Value error, ")
        )
        raise UserError(f"It is damaged, or not a demo ({problem}). Get a fresh copy.") from error
