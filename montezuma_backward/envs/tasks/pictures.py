"""Draw an environment, where it and this machine can."""

import os
import sys
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.errors import warn


def picture(env: gym.Env[Any, Any]) -> np.ndarray | None:
    """As RGB. No score depends on a picture, so a failure is only a warning."""
    if env.render_mode != "rgb_array":
        return None
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        # Their defaults need a desktop. MuJoCo's import would fail on a machine with no EGL.
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        if "mujoco" in sys.modules:
            os.environ.setdefault("MUJOCO_GL", "egl")
    try:
        frame = env.render()
    except Exception as error:  # A missing graphics library can raise nearly anything.
        cause = " ".join(str(error)[:200].split())
        warn(f"The environment cannot be drawn here ({cause}), so there are no pictures.")
        return None
    return None if frame is None else np.asarray(frame, np.uint8)


def frames_per_second(env: gym.Env[Any, Any]) -> int:
    return round(env.metadata.get("render_fps") or 10)
