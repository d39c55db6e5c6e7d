"""The settings of `record`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from montezuma_backward.config import Section


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


KeyNames = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [str(name) for name in _listed(value)])
]
Buttons = Annotated[tuple[Annotated[int, Field(ge=0, lt=256)], ...], BeforeValidator(_listed)]


class KeysConfig(Section):
    up: KeyNames = ("up", "w")
    """Joystick up. Each control takes one of pygame's key names, or a list of them."""
    down: KeyNames = ("down", "s")
    """Joystick down."""
    left: KeyNames = ("left", "a")
    """Joystick left."""
    right: KeyNames = ("right", "d")
    """Joystick right."""
    fire: KeyNames = ("space", "left shift")
    """The button. Many keyboards cannot report space and two arrows at once; shift they can."""
    left_fire: KeyNames = ("q",)
    """Left and the button, on one key."""
    right_fire: KeyNames = ("e",)
    """Right and the button, on one key."""
    rewind: KeyNames = ("backspace", "r")
    """Go back while held."""
    pause: KeyNames = ("p",)
    """Pause, or play on."""
    step: KeyNames = ("n",)
    """Pause, and play one step with the keys that are held."""
    slow: KeyNames = ("tab",)
    """Full, half or quarter speed, in turn."""
    quit: KeyNames = ("escape",)
    """Save and close."""


class GamepadConfig(Section):
    fire: Buttons = (0, 1)
    """Button numbers. The first stick and the d-pad steer."""
    slow: Buttons = (3,)
    """As `keys.slow`."""
    rewind: Buttons = (4,)
    """As `keys.rewind`."""
    step: Buttons = (5,)
    """As `keys.step`."""
    pause: Buttons = (7,)
    """As `keys.pause`."""


class RecordConfig(Section):
    game: str
    """montezuma, pitfall, private_eye, gravitar, pong, or any other ALE game."""
    out: str | None = None
    """The demo to write; null for GAME.demo. It must not exist, unless it is `from_demo`."""
    from_demo: str | None = None
    """Play on from the end of this demo."""
    mode: int | None = None
    """ALE's game mode; null for that of `from_demo`, or the game's default."""
    difficulty: int | None = None
    """ALE's difficulty; null as for `mode`."""
    zoom: int = Field(3, ge=1, le=8)
    """Window pixels for each row of the game. The window can also be resized."""
    step_frames: int = Field(4, ge=1, le=60)
    """Frames that one press of the step key plays."""
    save_seconds: float = Field(2.0, gt=0)
    """Time between saves."""
    keys: KeysConfig = Field(default_factory=KeysConfig)
    gamepad: GamepadConfig = Field(default_factory=GamepadConfig)
