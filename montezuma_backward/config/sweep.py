"""Turn `--multirun`'s arguments into those of each run."""

import itertools
import math
import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from montezuma_backward.config import TrainConfig
from montezuma_backward.config.compose import Keys, checked_keys, take_paths
from montezuma_backward.config.files import PATH_KEYS
from montezuma_backward.errors import UserError

MAX_RUNS = 1000
_NAME_LENGTH = 120


class Sweep(NamedTuple):
    folder: Path
    runs: list[Keys]


def read_sweep(keys: Keys) -> Sweep:
    """`run_dir=` is the folder above the runs, each of which is named for its own settings."""
    typed = checked_keys(keys, TrainConfig, "config")
    named = take_paths(typed, "run_dir").get("run_dir")
    folder = Path(named or f"runs/sweep-{datetime.now():%Y%m%d-%H%M%S}")
    choices = {key: _choices(key, value) for key, value in typed.items()}
    if not 1 <= math.prod(map(len, choices.values())) <= MAX_RUNS:
        raise UserError(f"A sweep has 1 to {MAX_RUNS:,} runs. Change its values.")
    runs: dict[str, Keys] = {}
    for values in itertools.product(*choices.values()):
        settings = dict(zip(choices, values, strict=True))
        swept = ",".join(f"{k}={_short(k, v)}" for k, v in settings.items() if len(choices[k]) > 1)
        stem = re.sub(r"[^\w=,.-]+", "_", swept)[:_NAME_LENGTH] or "run"
        name = f"{stem}-{len(runs)}" if stem in runs else stem
        runs[name] = settings | {"run_dir": str(folder / name)}
    return Sweep(folder, list(runs.values()))


def _short(key: str, value: str) -> str:
    return Path(value).stem if key in (*PATH_KEYS, "config") else value


def _choices(key: str, value: str) -> list[str]:
    if key in (*PATH_KEYS, "config"):
        return [value] if value[0] in "[\"'" else value.split(",")
    try:
        override = OverridesParser.create().parse_override(f"{key}={value}")
        if not override.is_sweep_override():
            return [value]
        return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))
    except HydraException as error:
        raise UserError(f"Cannot sweep {key}={value}: {str(error).splitlines()[0]}") from error
