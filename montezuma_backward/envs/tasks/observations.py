"""Give any environment's observations the form that a policy reads."""

from functools import partial
from typing import Any

import cv2
import gymnasium as gym
import numpy as np

from montezuma_backward.errors import UserError

_MIN_SIDE, _MAX_SIDE = 48, 96  # of an image, for the default convolutions
_MINIGRID_KINDS = (11, 6, 3)  # of objects, colours and door states
_MINIGRID_LAYERS = np.repeat(np.arange(3), _MINIGRID_KINDS)
_MINIGRID_VALUES = np.concatenate([np.arange(count) for count in _MINIGRID_KINDS])


def for_policy(env: gym.Env[Any, Any], keeps_images: bool = True) -> gym.Env[Any, Any]:
    """Each observation is a stack of uint8 images, as in Atari, or else a vector of float32."""
    space = env.observation_space
    if keeps_images and _is_image(space):
        convert: Any = partial(_image_stack, 255 / float(np.max(space.high)))  # type: ignore[attr-defined]
    elif isinstance(space, gym.spaces.Dict) and {"image", "direction", "mission"} == {*space}:
        convert = _minigrid_vector
    elif space.is_np_flattenable:
        convert = partial(_vector, space)
    else:
        raise UserError(f"Observations of {space} cannot be made into a vector.")
    example = convert(space.sample())
    low, high = (0, 255) if example.dtype == np.uint8 else (-np.inf, np.inf)
    return gym.wrappers.TransformObservation(
        env, convert, gym.spaces.Box(low, high, example.shape, example.dtype)
    )


def _vector(space: gym.Space[Any], observation: Any) -> np.ndarray:
    """Discrete parts become one-hot."""
    if isinstance(space, gym.spaces.Box):
        return np.array(observation, np.float32).ravel()
    return np.array(gym.spaces.flatten(space, observation), np.float32)


def _minigrid_vector(observation: dict[str, Any]) -> np.ndarray:
    """Its `image` holds kinds of things, not shades. The mission's text is left out."""
    cells = observation["image"][..., _MINIGRID_LAYERS] == _MINIGRID_VALUES
    compass = np.arange(4) == observation["direction"]
    return np.concatenate([cells.ravel(), compass], dtype=np.float32)


def _is_image(space: gym.Space[Any]) -> bool:
    if not isinstance(space, gym.spaces.Box) or len(space.shape) not in (2, 3):
        return False
    sides = sorted(space.shape)
    is_bytes, has_channels = space.dtype == np.uint8, len(sides) == 3 and sides[0] <= 4
    in_range = space.low.min() == 0 and space.high.max() in (1, 255)
    return bool(in_range and sides[-2] > 4 and (has_channels or (is_bytes and len(sides) == 2)))


def _image_stack(gain: float, observation: np.ndarray) -> np.ndarray:
    """As (1, height, width, 3) for three channels, and (channels, height, width) for any other."""
    image = np.atleast_3d(observation if gain == 1 else observation * gain).astype(np.uint8)
    if image.shape[0] < image.shape[2] and image.shape[0] <= 4:
        image = np.moveaxis(image, 0, -1)
    size = [min(side * -(-_MIN_SIDE // side), _MAX_SIDE) for side in image.shape[1::-1]]
    image = np.atleast_3d(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    return image[None] if image.shape[2] == 3 else np.moveaxis(image, -1, 0)
