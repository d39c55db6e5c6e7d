"""What every section of a config is made of."""

from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from montezuma_backward.config.components import checked_name

Probability = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Frames = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Width = Annotated[int, Field(ge=1, le=8192)]
Side = Annotated[int, Field(ge=1, le=64)]
Area = tuple[Probability, Probability, Probability, Probability]
ResetOptions = dict[str, JsonValue]

MAX_EPISODE_FRAMES = 108_000
RAM_BYTES = 128
STICKY = 0.25  # of the `sticky` protocol


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def get(self, key: str) -> Any:
        """The value of a dotted key."""
        return attrgetter(key)(self)

    def flat(self) -> dict[str, Any]:
        """Every value, as JSON would hold it, by dotted key."""
        flat: dict[str, Any] = {}
        for name, value in self.model_dump(mode="json").items():
            is_section = isinstance(getattr(self, name), Section)
            flat |= {f"{name}.{k}": v for k, v in value.items()} if is_section else {name: value}
        return flat

    def replaced(self, values: Mapping[str, Any]) -> Self:
        """A validated copy with other values for some dotted keys."""
        content = self.model_dump()
        for key, value in values.items():
            section, _, name = key.rpartition(".")
            (content[section] if section else content)[name] = value
        return self.model_validate(content)


def class_name(key: str) -> BeforeValidator:
    """Takes a built-in's name, `module:Class` or a class."""
    return BeforeValidator(partial(checked_name, key))
