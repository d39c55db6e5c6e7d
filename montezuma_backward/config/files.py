"""The YAML files of a config: the bundled ones, and the user's own beside them."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import bundled, bundled_names, user_path

PATH_KEYS = ("demo", "run_dir", "init_from")
MAX_BYTES = 2**20
_BUNDLED_FOR = {
    "demo": "demos",
    "from_demo": "demos",
    "checkpoint": "agents",
    "init_from": "agents",
}
_GROUPS = ("game", "preset", "game_preset")


def read_yaml(path: Path) -> dict[str, Any]:
    """Its keys and values. Paths in it are taken from its own folder."""
    if not path.is_file():
        raise UserError(f"There is no config at {path}. Give a .yaml file.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a config.")
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
        if not (isinstance(content, dict) and all(isinstance(key, str) for key in content)):
            raise UserError(f"{path} is not a config. Write it as lines of `key: value`.")
        paths = {key: _beside(path, key, content.pop(key)) for key in PATH_KEYS if key in content}
        # OmegaConf's YAML, unlike the standard's, reads 5e6 as a number.
        content = OmegaConf.to_container(OmegaConf.create(yaml.safe_dump(content)))
        return cast("dict[str, Any]", content) | paths
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())[:200]
        raise UserError(f"{path} is not YAML in UTF-8 or UTF-16: {cause}") from error


def _beside(file: Path, key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_beside(file, key, item) for item in value]
    return value if value is None else located(key, str(value), file.parent)


def located(key: str, path: str | os.PathLike[str], folder: Path) -> str:
    """`path`, seen from `folder`, as an absolute one. A bundled file's name stays a name."""
    whole = folder.absolute() / user_path(path)
    is_name = key in _BUNDLED_FOR and os.fspath(path) in bundled_names(_BUNDLED_FOR[key])
    return os.fspath(path if is_name and not whole.exists() else whole)


class ConfigFiles:
    """A file in the user's folder takes the place of a bundled one of its name."""

    def __init__(self, own_folder: str | os.PathLike[str] | None = None) -> None:
        self.own: dict[tuple[str, str], dict[str, Any]] = {}
        if own_folder is None:
            return
        for group in _GROUPS:
            for path in sorted((user_path(own_folder) / group).glob("[!.]*")):
                if path.suffix.lower() in (".yaml", ".yml"):
                    self.own[group, path.stem.lower()] = content = read_yaml(path)
                    if group == "game" and content.get("env"):
                        content.setdefault("defaults", ["environment"])
        if not self.own:
            raise UserError(
                f"--config-dir finds no game/NAME.yaml or preset/NAME.yaml in {own_folder}."
            )

    def options_of(self, group: str) -> list[str]:
        own = {name for own_group, name in self.own if own_group == group}
        return sorted(own | {path.stem for path in (bundled("configs") / group).glob("*.yaml")})

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """One folder of them all, as Hydra wants them."""
        if not self.own:
            yield bundled("configs")
            return
        with tempfile.TemporaryDirectory() as folder:
            for path in bundled("configs").rglob("*.yaml"):
                copy = folder / path.relative_to(bundled("configs"))
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy)
            for (group, name), content in self.own.items():
                text = f"# @package _global_\n{yaml.safe_dump(content)}"
                Path(folder, group, f"{name}.yaml").write_text(text)
            yield Path(folder)


def take_flags(arguments: list[str], sweeps: bool = False) -> tuple[argparse.Namespace, list[str]]:
    """The two of Hydra's own flags that the commands take, and all other arguments."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--config-dir", "-cd")
    if sweeps:
        parser.add_argument("--multirun", "-m", action="store_true")
    try:
        return parser.parse_known_args(arguments)
    except argparse.ArgumentError as error:
        raise UserError(f"{error}. --help shows examples.") from error
