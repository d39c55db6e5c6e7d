"""Get pygame ready to open a window, or say why it cannot."""

import os
from importlib.util import find_spec

from montezuma_backward.errors import UserError


def require_pygame() -> None:
    if not find_spec("pygame"):
        raise UserError("A window needs pygame-ce. Install it with: pip install pygame-ce")
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"


def open_display(otherwise: str) -> None:
    """`otherwise` is what a user with no display can do."""
    require_pygame()
    # Looking for Wayland without this variable prints an error of its own.
    os.environ.setdefault("XDG_RUNTIME_DIR", "/nonexistent")
    import pygame

    cure = f"Run it on a desktop or through `ssh -X`, or {otherwise}."
    try:
        pygame.display.init()
    except pygame.error as error:
        raise UserError(f"There is no display to open a window on ({error}). {cure}") from error
    # With no screen, SDL falls back on drivers that draw to nowhere.
    if pygame.display.get_driver() in ("offscreen", "dummy", "evdev"):
        raise UserError(f"There is no display to open a window on. {cure}")
    pygame.font.init()
    pygame.joystick.init()
