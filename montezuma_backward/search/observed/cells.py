"""Cells from observations, as pure functions.

A grid over all of a vector would have too many cells. So each pair of its numbers has a grid of
its own, and an observation is in one cell of each.
"""

import zlib
from itertools import combinations

import cv2
import numpy as np

_BINS, _MAX_GRIDS = 16, 64
_DEPTH_POWER = 8
_IMAGE_SIDE, _SHADE_WIDTH = 16, 16


def fingerprint(observation: np.ndarray) -> np.ndarray:
    """One number that stands for an observation of whole numbers, or for a downscaled image."""
    if observation.ndim > 1:
        side = (_IMAGE_SIDE, _IMAGE_SIDE)
        small = [cv2.resize(plane, side, interpolation=cv2.INTER_AREA) for plane in observation]
        observation = np.array(small) // _SHADE_WIDTH
    return np.array([zlib.crc32(observation.tobytes())], float)


def grid_cells(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each point and grid, the number of its cell. The grids span the points."""
    points = np.nan_to_num(points, posinf=0, neginf=0)
    low, span = points.min(0), np.ptp(points, axis=0)
    varying = np.flatnonzero(span)
    bins = ((points - low) / np.where(span, span, 1) * _BINS).astype(int).clip(max=_BINS - 1)
    if len(varying) * (len(varying) - 1) // 2 <= _MAX_GRIDS:
        pairs = np.array([*combinations(varying, 2)] or [(span.argmax(),) * 2])
    else:
        firsts = np.resize(random.permutation(varying), _MAX_GRIDS)
        pairs = np.stack([firsts, random.choice(varying, _MAX_GRIDS)], 1)
    return (np.arange(len(pairs)) * _BINS + bins[:, pairs[:, 0]]) * _BINS + bins[:, pairs[:, 1]]


def exact_cells(points: np.ndarray) -> np.ndarray:
    """As `grid_cells`, with one cell for each fingerprint."""
    return np.unique(points[:, 0], return_inverse=True)[1][:, None]


def rarities(ranked_cells: np.ndarray, visited_cells: np.ndarray) -> np.ndarray:
    """For entries in order of merit, the sum of 1 / visits^2 over the cells that each holds.

    A cell is held by the first entry in it, and each grid's cells add up to 1.
    """
    cells, firsts = np.unique(ranked_cells, return_index=True)
    visits = np.bincount(visited_cells.ravel(), minlength=cells[-1] + 1)[cells]
    holders, grids = np.divmod(firsts, ranked_cells.shape[1])
    weights = 1 / (1.0 + visits) ** 2
    return np.bincount(holders, weights / np.bincount(grids, weights)[grids], len(ranked_cells))


def selection_probabilities(rarity: np.ndarray, steps: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """A mixture of three choices: a rare entry, a rare one far from the start, and a new one.

    An entry is new when a shorter way has been found, which going on from it passes along.
    """
    far = rarity * ((steps + 1) / (steps.max() + 1)) ** _DEPTH_POWER
    weights = np.stack([rarity, far, np.sqrt(rarity) / (1 + tries) ** 3])
    return (weights / weights.sum(1, keepdims=True)).mean(0)
