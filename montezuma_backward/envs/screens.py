"""Turn the emulator's screens into small, max-pooled images."""

import cv2
import numpy as np

from montezuma_backward.config import ObservationConfig
from montezuma_backward.emulator import Emulator


class Screens:
    """Gives the same pixels as Gymnasium's `AtariPreprocessing`, which agents are scored with."""

    def __init__(self, emulator: Emulator, config: ObservationConfig) -> None:
        """`emulator` must stand at power-on, whose screen no restore brings back."""
        ale = emulator.ale
        self._read = ale.getScreenGrayscale if config.grey else ale.getScreenRGB
        self._pools = config.frame_skip > 1
        self._size = (config.width, config.height)
        self._first_screen = self._read()
        self._kept: np.ndarray | None = None
        self.power_on_image = self.image()

    def keep(self, power_on: bool = False) -> None:
        """Hold the present screen, or the one of power-on, to be pooled into the next image."""
        if self._pools:
            self._kept = self._first_screen if power_on else self._read()

    def image(self, out: np.ndarray | None = None) -> np.ndarray:
        """The present screen, pooled with any kept one and resized."""
        # Fresh arrays, soon freed: all emulators then share the same two, warm in the CPU's cache.
        screen = self._read()
        if self._kept is not None:
            np.maximum(screen, self._kept, out=screen)
            self._kept = None
        return cv2.resize(screen, self._size, out, interpolation=cv2.INTER_AREA)
