"""How likely the search is to return to each cell, as pure functions of the archive's columns."""

import numpy as np

# An earlier stage gets attention again only when the newest seems to lead nowhere.
_EARLIER_STAGE_WEIGHT = 1e-12
_LOWER_SCORE_WEIGHT, _MAX_RANK = 0.2, 20
_MISSING_ITEM_WEIGHT, _UNTESTED_WEIGHT = 3.0, 1 / 16


def _rarity(visits: np.ndarray) -> np.ndarray:
    """Steep, so that a few new cells outweigh thousands of known ones."""
    return 1 / (1.0 + visits) ** 3


def _steps_below_top(values: np.ndarray) -> np.ndarray:
    distinct, ranks = np.unique(values, return_inverse=True)
    return np.minimum(len(distinct) - 1 - ranks, _MAX_RANK)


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
    """A mixture of four choices: a rarely seen area, a rarely seen cell, a high score, and an
    area that is rarely seen with a high score.

    `areas` numbers each cell's area. `recent_visits` are those since its score last rose.
    The first two choices ignore scores, so a cell that kept its key for later is not starved.
    They take only `leads`, the best entry of each cell.
    """
    fresh = _rarity(recent_visits)
    # An area whose entrance is hard has few cells, so this keeps trying there.
    in_area = leads * fresh / np.bincount(areas, leads * fresh)[areas]
    by_area = _rarity(np.bincount(areas, leads * visits))[areas] * in_area
    ranks = _steps_below_top(scores)
    by_score = fresh * _LOWER_SCORE_WEIGHT**ranks
    # A new score spreads through the easy areas, and would drown the one at its frontier.
    groups = np.unique(areas * (_MAX_RANK + 1) + ranks, return_inverse=True)[1]
    rare_with_score = _rarity(np.bincount(groups, recent_visits)) ** (2 / 3)
    by_frontier = by_score * (rare_with_score / np.bincount(groups, fresh))[groups]
    weights = np.stack([by_area, leads * _rarity(visits), by_score, by_frontier])
    weights *= _EARLIER_STAGE_WEIGHT ** _steps_below_top(stages)
    shares = np.array([0.6, 0.4, 0.3, 0.7]) * np.repeat([1 - score_share, score_share], 2)
    return shares / weights.sum(axis=1) @ weights
