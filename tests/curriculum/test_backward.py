import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from montezuma_backward.curriculum.backward import POOL_EPISODES, next_edge, pooled_rates


def plenty(rates):
    return np.full(len(rates), 100.0), 100 * np.array(rates, float)


@pytest.mark.parametrize(
    ("rates", "edge", "expected"),
    [
        # The window is 5 starts and the threshold 0.2, so the rates must sum to 1.
        ([0, 0, 0, 0, 0, 0.2, 0.3, 0.5, 1, 1, 1, 1], 9, 7),
        ([0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1], 9, 5),
        ([0.2] * 12, 9, 9),
        ([0, 0, 0, 0, 0, 0, 0, 0.5, 0.5, 1, 1, 1], 6, 8),
        ([0] * 12, 6, 9),
        ([0] * 12, 10, 11),
        ([0.2] * 12, 0, 0),
        ([0.5] * 12, 2, 0),
    ],
)
def test_hand_worked_moves(rates, edge, expected):
    assert next_edge(*plenty(rates), edge, window=5, threshold=0.2, retreat=3) == expected


def test_sparse_starts_share_a_rate():
    episodes = np.array([0, 4, 0, 4, 8, 0, 1, 0])
    successes = np.array([0, 0, 0, 2, 8, 0, 1, 0])
    assert pooled_rates(episodes, successes).tolist() == [0, 0.25, 0.25, 0.25, 1, 1, 1, 0]


@st.composite
def situations(draw, least_episodes=0):
    episodes = np.array(draw(st.lists(st.integers(least_episodes, 20), min_size=1, max_size=40)))
    successes = np.array([draw(st.integers(0, count)) for count in episodes])
    edge = draw(st.integers(0, len(episodes) - 1))
    rule = draw(st.tuples(st.integers(1, 20), st.floats(0.01, 1), st.integers(1, 10)))
    return episodes, successes, edge, *rule


@given(situations())
def test_a_move_stays_in_the_demo_the_window_and_the_retreat(situation):
    episodes, _, edge, window, _, retreat = situation
    assert (
        max(edge - window + 1, 0) <= next_edge(*situation) <= min(edge + retreat, len(episodes) - 1)
    )


@given(situations(), st.data())
def test_another_success_never_puts_the_edge_later(situation, data):
    episodes, successes, *rest = situation
    better = successes.copy()
    start = data.draw(st.integers(0, len(episodes) - 1))
    better[start] = episodes[start]
    assert next_edge(episodes, better, *rest) <= next_edge(*situation)


@given(situations(POOL_EPISODES))
def test_with_enough_episodes_it_is_the_papers_rule(situation):
    episodes, successes, edge, window, threshold, retreat = situation
    total = 0.0
    for start in range(edge - window + 1, min(edge + retreat + 1, len(episodes))):
        total += successes[max(start, 0)] / episodes[max(start, 0)]
        if total >= threshold * window - 1e-9:
            break
    assert next_edge(*situation) == max(start, 0)
