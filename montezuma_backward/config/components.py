"""From a name in a config to a class: a built-in one, or the user's own as `module:Class`.

Importing a module runs it. So a name from a checkpoint must pass `require_trusted` first.
"""

import inspect
import re
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from typing import Any, TypeVar, cast

from montezuma_backward.errors import UserError

T = TypeVar("T")

# For each key that names a class, its built-in choices.
BUILT_IN = {
    "curriculum.start_rule": {
        "backward": "curriculum.backward:BackwardStarts",
        "segments": "curriculum.segments:SegmentStarts",
        "frontier": "curriculum.frontier:FrontierStarts",
        "failures": "curriculum.failures:FailureStarts",
    },
    "policy.encoder": {
        "convolutional": "models.convolutional:ConvEncoder",
        "mlp": "models.mlp:MLPEncoder",
        "flat": "models.encoder:FlatEncoder",
    },
    "policy.kind": {"feedforward": "models.memory:NoMemory", "gru": "models.memory:GRUMemory"},
    "auxiliary_losses": {},
    "loggers": {
        "tensorboard": "loggers.tensorboard:TensorBoardLogger",
        "wandb": "loggers.trackers:WandbLogger",
        "mlflow": "loggers.trackers:MLflowLogger",
    },
}
LIST_KEYS = ("auxiliary_losses", "loggers")
NETWORK_KEYS = ("policy.encoder", "policy.kind")

_known: dict[str, type] = {}  # the classes that the user has given to this process
_trusted: set[str] = set()  # and the names in checkpoints that the user has repeated


def name_of(value: Any) -> Any:
    """A class becomes `module:Class`, by which `load` finds it even if it cannot be imported."""
    if not isinstance(value, type):
        return value
    name = f"{value.__module__}:{value.__qualname__}"
    _known[name] = value
    return name


def register(value: Any) -> None:
    """Take note of every class in nested dicts and lists."""
    name_of(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            register(item)


def checked_name(key: str, value: Any) -> str:
    name = name_of(value)
    if isinstance(name, str) and (name in BUILT_IN[key] or re.fullmatch(r"[\w.]+:[\w.<>]+", name)):
        return name
    choices = "".join(f"{choice!r}, " for choice in BUILT_IN[key])
    raise ValueError(f"it should be {choices}{'or ' * bool(choices)}a class, as module:Class")


def is_own(name: str) -> bool:
    return ":" in name


def named_again(stored: Any, named: Any) -> Any:
    """`stored`, a name or several, with each class as the user has now named it."""
    if isinstance(stored, tuple):
        return tuple(named_again(name, named) for name in stored)
    for name in map(str, named if isinstance(named, list | tuple) else [named]):
        if is_own(name) and name.partition(":")[2] == stored.partition(":")[2]:
            _trusted.add(name)
            return name
    return stored


def require_trusted(key: str, name: str) -> None:
    """Refuse a class that only a file has named."""
    if is_own(name) and name not in _trusted and name not in _known:
        raise UserError(
            f"The checkpoint uses {name!r}, which is code that has to be imported. If you trust "
            f"it, name it again with {key}=."
        )


def load(key: str, name: str, base: Callable[..., T]) -> type[T]:
    """The class called `name`, which must be a whole subclass of `base`."""
    path = name if is_own(name) else f"montezuma_backward.{BUILT_IN[key][name]}"
    module, _, attribute = path.partition(":")
    try:
        found = _known.get(name) or reduce(getattr, attribute.split("."), import_module(module))
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"Cannot import {key}={name}: {error}. Write it as module:Class, where the module is "
            "installed or in this folder."
        ) from error
    if not (isinstance(found, type) and issubclass(found, cast("type", base))):
        raise UserError(f"{key}={name} must be a subclass of montezuma_backward.{base.__name__}.")
    if inspect.isabstract(found):
        missing = " and ".join(sorted(found.__abstractmethods__))  # type: ignore[attr-defined]
        raise UserError(f"{key}={name} must define {missing}.")
    _trusted.add(name)
    return cast("type[T]", found)
