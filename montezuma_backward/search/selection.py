"""How likely the search is to return to each cell, as pure functions of the archive's columns."""

import numpy as np

# An earlier stage gets attention again only when the newest seems to lead nowhere.
_EARLIER_STAGE_WEIGHT = 1e-12
_LOWER_SCORE_WEIGHT = 0.2
_MISSING_ITEM_WEIGHT, _UNTESTED_WEIGHT = 3.0, 1 / 16


def _rarity(visits: np.ndarray) -> np.ndarray:
    """Steep, so that a few new cells outweigh thousands of known ones."""
    return 1 / (1.0 + visits) ** 3


def _steps_below_top(values: np.ndarray) -> np.ndarray:
    distinct, ranks = np.unique(values, return_inverse=True)
    return np.minimum(len(distinct) - 1 - ranks, 20)


def visit_weights(stages: np.ndarray, items: np.ndarray, untested: np.ndarray) -> np.ndarray:
    """What a visit to each cell counts for: more for each item fewer than the best-equipped has,
    but little until the path to it has been tried. Many rollouts may end just short of a door.
    """
    fewer = np.maximum(items[stages == stages.max()].max() - items, 0)
    return np.where(untested, _UNTESTED_WEIGHT, 1) * _MISSING_ITEM_WEIGHT**fewer


def selection_probabilities(
    stages: np.ndarray,
    scores: np.ndarray,
    areas: np.ndarray,
    visits: np.ndarray,
    recent_visits: np.ndarray,
    score_share: float,
    leads: np.ndarray | bool = True,
) -> np.ndarray:
    """A mixture of three choices: a rarely seen area, a rarely seen cell, and a high score.

    `areas` numbers each cell's area. `recent_visits` are those since its score last rose.
    The first two choices ignore scores, so a cell that kept its key for later is not starved.
    They take only `leads`, the best entry of each cell.
    """
    fresh = _rarity(recent_visits)
    # An area whose entrance is hard has few cells, so this keeps trying there.
    in_area = leads * fresh / np.bincount(areas, leads * fresh)[areas]
    by_area = _rarity(np.bincount(areas, leads * visits))[areas] * in_area
    by_score = fresh * _LOWER_SCORE_WEIGHT ** _steps_below_top(scores)
    weights = np.stack([by_area, leads * _rarity(visits), by_score])
    weights *= _EARLIER_STAGE_WEIGHT ** _steps_below_top(stages)
    shares = np.array([0.6 * (1 - score_share), 0.4 * (1 - score_share), score_share])
    return shares / weights.sum(axis=1) @ weights
