"""Turn keyboard and gamepad events into named controls, and those into the game's actions."""

from collections.abc import Collection, Hashable, Iterable, Sequence

import pygame

from montezuma_backward.errors import UserError
from montezuma_backward.recording.config import GamepadConfig, KeysConfig

JOYSTICK = ("up", "down", "left", "right", "fire")
_DEAD_ZONE = 0.5


def joystick_parts(controls: Iterable[str]) -> set[str]:
    return {part for control in controls for part in control.split("_") if part in JOYSTICK}


def choose_action(controls: Iterable[str], action_names: Sequence[str]) -> int:
    """The game's action that does most of what is held, and nothing else."""
    held = joystick_parts(controls)
    for opposites in ({"up", "down"}, {"left", "right"}):
        if opposites <= held:
            held -= opposites
    parts = [{part for part in JOYSTICK if part.upper() in name} for name in action_names]
    return max(range(len(parts)), key=lambda n: len(parts[n]) if parts[n] <= held else -1)


def _bindings(group: str, wanted: Iterable[tuple[str, Hashable, int]]) -> dict[int, str]:
    bound: dict[int, str] = {}
    for control, name, code in wanted:
        if bound.setdefault(code, control) != control:
            raise UserError(
                f"{name!r} is in both {group}.{bound[code]} and {group}.{control}. Change one."
            )
    return bound


def _key_code(name: str) -> int:
    try:
        return pygame.key.key_code(name)
    except ValueError as error:
        raise UserError(
            f"There is no key called {name!r}. Use names such as x, space, up or 'left ctrl'."
        ) from error


class Controls:
    def __init__(self, keys: KeysConfig, gamepad: GamepadConfig) -> None:
        self._keys = _bindings("keys", ((c, n, _key_code(n)) for c, names in keys for n in names))
        self._buttons = _bindings("gamepad", ((c, n, n) for c, numbers in gamepad for n in numbers))
        self._gamepads: dict[int, pygame.joystick.JoystickType] = {}  # only open ones send events
        self._sources: dict[tuple[Hashable, ...], set[str]] = {}
        self.pressed: list[str] = []

    @property
    def held(self) -> set[str]:
        """With those pressed since the last reading, so that the shortest tap counts."""
        return set(self.pressed).union(*self._sources.values())

    def _set(self, source: tuple[Hashable, ...], controls: Collection[str | None]) -> None:
        now = {control for control in controls if control}
        self.pressed += now - self._sources.get(source, set())
        self._sources[source] = now

    def read(self) -> None:
        self.pressed = []
        for event in pygame.event.get():
            match event.type:
                case pygame.QUIT:
                    self.pressed.append("quit")
                case pygame.WINDOWFOCUSLOST:
                    self.pressed.append("wait")
                case pygame.KEYDOWN | pygame.KEYUP:
                    down = event.type == pygame.KEYDOWN
                    self._set(("key", event.key), [self._keys.get(event.key)] if down else [])
                case _:
                    self._read_gamepad(event)

    def _read_gamepad(self, event: pygame.event.Event) -> None:
        match event.type:
            case pygame.JOYDEVICEADDED:
                gamepad = pygame.joystick.Joystick(event.device_index)
                self._gamepads[gamepad.get_instance_id()] = gamepad
            case pygame.JOYDEVICEREMOVED:
                self._gamepads.pop(event.instance_id, None)
                for source in self._sources:
                    if source[0] == event.instance_id:
                        self._set(source, [])
                self.pressed.append("wait")
            case pygame.JOYBUTTONDOWN | pygame.JOYBUTTONUP:
                down = event.type == pygame.JOYBUTTONDOWN
                control = self._buttons.get(event.button) if down else None
                self._set((event.instance_id, "button", event.button), [control])
            case pygame.JOYAXISMOTION if event.axis < 2:
                direction = (("left", "right"), ("up", "down"))[event.axis][event.value > 0]
                control = direction if abs(event.value) > _DEAD_ZONE else None
                self._set((event.instance_id, "axis", event.axis), [control])
            case pygame.JOYHATMOTION:
                x, y = event.value
                directions = [(None, "right", "left")[x], (None, "up", "down")[y]]
                self._set((event.instance_id, "hat", event.hat), directions)
