"""Turn keys into a validated config, with Hydra.

A key's value is text, as typed on a command line, or any value given from Python.
"""

import difflib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from montezuma_backward.config import Section, components
from montezuma_backward.config.files import ConfigFiles, located
from montezuma_backward.errors import UserError

S = TypeVar("S", bound=Section)
Keys = dict[str, Any]  # dotted


def keys_of(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every key, dotted, with its default and description."""
    section.model_rebuild()
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from keys_of(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def split_arguments(arguments: Sequence[str]) -> Keys:
    typed = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise UserError(
                f"Write arguments as key=value, not {argument!r}. --help lists the keys."
            )
        typed[key.lstrip("+")] = value
    return typed


def checked_keys(given: Mapping[str, Any], section: type[Section], *also: str) -> Keys:
    """With sections given as dicts flattened, so `ppo={"clip": 0.1}` is `ppo.clip=0.1`."""
    known, typed = [*(key for key, _ in keys_of(section)), *also], Keys()
    for key, value in given.items():
        value = value.model_dump(exclude_unset=True) if isinstance(value, Section) else value
        is_section = isinstance(value, Mapping) and key not in known
        typed |= {f"{key}.{k}": v for k, v in value.items()} if is_section else {key: value}
    for key, value in typed.items():
        if key not in known:
            close = [name for name in known if name.endswith(f".{key}")]
            close = close or difflib.get_close_matches(key, known, n=1)
            guess = f"Did you mean {close[0]}? " if close else ""
            raise UserError(f"There is no key called {key!r}. {guess}--help lists the keys.")
        if isinstance(value, str) and not value:
            raise UserError(f"{key}= has no value. Give one, or leave the key out.")
    return typed


def listed(value: Any) -> list[Any]:
    """The items of a list or of the text `[a,b]`. Anything else is one item."""
    if isinstance(value, str) and value.startswith("[") and value.endswith("]"):
        return [item.strip() for item in value[1:-1].split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _unquoted(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if value == "null" else re.sub(r"""^(["'])(.*)\1$""", r"\2", value)


def take_paths(typed: Keys, *keys: str) -> Keys:
    """Remove and return path keys: Hydra's grammar refuses many ordinary file names."""

    def path(key: str, value: Any) -> str | None:
        if not isinstance(value := _unquoted(value), str | os.PathLike | None):
            raise UserError(f"{key}= takes a path, not a {type(value).__name__}. Save it first.")
        return None if value is None else located(key, value, Path())

    paths: Keys = {}
    for key in set(keys) & set(typed):
        value = typed.pop(key)
        several = key in ("demo", "checkpoint") and listed(value) != [value]
        paths[key] = [path(key, item) for item in listed(value)] if several else path(key, value)
    return paths


def take_classes(typed: Keys) -> Keys:
    """Remove and return the keys that name classes, with each class as its name."""
    classes: Keys = {}
    for key in components.BUILT_IN.keys() & typed.keys():
        names = [components.name_of(_unquoted(item)) for item in listed(typed.pop(key))]
        if key in components.LIST_KEYS:
            classes[key] = [name for name in names if name is not None]
        else:
            classes[key] = names[0] if len(names) == 1 else names
    return classes


def _as_text(value: Any) -> str:
    """In Hydra's grammar, which is JSON but for the quotes around keys."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{_as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_as_text, value)) + "]"
    if isinstance(value, np.ndarray | np.generic):
        return _as_text(value.tolist())
    return json.dumps(value, ensure_ascii=False, default=repr)


def as_texts(typed: Keys) -> dict[str, str]:
    """With each value as it would be typed."""
    return {
        key: value if isinstance(value, str) else _as_text(value) for key, value in typed.items()
    }


def defaults_of(section: type[Section]) -> dict[str, Any]:
    flat = {key: None if field.is_required() else field.default for key, field in keys_of(section)}
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        parent, _, name = key.rpartition(".")
        (nested.setdefault(parent, {}) if parent else nested)[name] = value
    return nested


def composed(
    config_name: str,
    base: Mapping[str, Any],
    typed: Mapping[str, Any],
    files: ConfigFiles | None = None,
) -> dict[str, Any]:
    """Compose `config_name` with Hydra, where `base` is the config that `defaults` names."""
    ConfigStore.instance().store("defaults", dict(base))
    overrides = [f"{key}={text}" for key, text in as_texts(dict(typed)).items()]
    if "reset_options" in typed:  # it replaces a game's options, where Hydra would merge them
        overrides.insert(0, "reset_options=null")
    # The user's own program may be using Hydra, which has one state for the whole process.
    theirs, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with (
            (files or ConfigFiles()).on_disk() as folder,
            initialize_config_dir(str(folder), version_base=None),
        ):
            content = OmegaConf.to_container(compose(config_name, overrides), resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        culprit = getattr(error, "override", None) or " ".join(overrides)
        raise UserError(f"Cannot read {culprit}: {str(error).splitlines()[0]}") from error
    finally:
        GlobalHydra.instance().hydra = theirs
    return dict(content)  # type: ignore[arg-type]


def validated(section: type[S], content: Mapping[str, Any], given: Mapping[str, Any]) -> S:
    """`given` has the dotted keys that were kept from Hydra, and they win."""
    content = dict(content)
    for key, value in given.items():
        parent, _, name = key.rpartition(".")
        if not parent:
            content[name] = value
        elif isinstance(content[parent], dict):
            content[parent] = content[parent] | {name: value}
    try:
        return section.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        key = ".".join(part for part in first["loc"] if isinstance(part, str))
        if first["type"] == "extra_forbidden":
            raise UserError(f"There is no key called {key!r}. --help lists the keys.") from error
        message = f"{key}={first['input']} is not possible: {problem}." if key else f"{problem}."
        raise UserError(message) from error


def help_text(introduction: str | None, section: type[Section]) -> str:
    lines = [introduction or "", "Keys, with their defaults:"]
    for key, field in keys_of(section):
        default = "" if field.is_required() else json.dumps(field.default, separators=(",", ":"))
        lines.append(f"  {key}={default.strip(chr(34))}\n      {field.description}")
    return "\n".join(lines)
