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
        self._earlier = self._first_screen.copy()
        self._latest = self._first_screen.copy()
        self.power_on_image = self.image()

    def keep(self) -> None:
        """Hold the present screen, to be pooled with the next."""
        self._read(self._earlier)

    def keep_power_on(self) -> None:
        self._earlier[:] = self._first_screen

    def image(self, out: np.ndarray | None = None) -> np.ndarray:
        """The present screen, pooled with the kept one and resized."""
        self._read(self._latest)
        if self._pools:
            np.maximum(self._latest, self._earlier, out=self._latest)
        return cv2.resize(self._latest, self._size, out, interpolation=cv2.INTER_AREA)
