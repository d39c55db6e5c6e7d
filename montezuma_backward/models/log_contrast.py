"""Differences from the background on a log scale, so that a faint hazard counts beside a sprite."""

import cv2
import numpy as np

UNCHANGED = 128
GAIN = 2  # a byte holds half of the difference
_KNEE = 2  # below this, the scale is about linear

_halves = np.arange(256) - UNCHANGED
_logs = np.sign(_halves) * np.log1p(abs(_halves) / _KNEE) / np.log1p(UNCHANGED / _KNEE)
_TABLE = np.rint(UNCHANGED + 127 * _logs).astype(np.uint8)


def log_contrast(images: np.ndarray, backgrounds: np.ndarray) -> np.ndarray:
    """Bytes, of which `UNCHANGED` stands for no difference."""
    seen, still = images.reshape(len(images), -1), backgrounds.reshape(len(images), -1)
    halves = cv2.addWeighted(seen, 1 / GAIN, still, -1 / GAIN, UNCHANGED)
    return cv2.LUT(halves, _TABLE).reshape(images.shape)
