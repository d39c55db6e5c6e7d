from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, read_arguments

from montezuma_backward import Demo
from montezuma_backward.config import ObservationConfig, TrackingConfig
from montezuma_backward.curriculum.route import Route, needed_gains, without_loops
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.matchers import RamMatcher, ScreenMatcher
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.errors import UserError


class Places:
    def __init__(self, places):
        self.places = np.array(list(places))
        self.usable = self.places != "?"

    def revisits(self, step, later):
        return self.places[later] == self.places[step]


def route(places, gains=None, lives=None):
    gains, lives = (np.array(list(map(int, text or "0" * len(places)))) for text in (gains, lives))
    return "".join(places[step] for step in without_loops(Places(places), gains, lives))


def test_waits_and_idle_detours_are_left_out():
    assert route("abbbbbbc") == "abc"
    assert route("abcdcbef") == "abef"


def test_a_detour_stays_if_it_scores_or_costs_a_life():
    assert route("abcdcbef", gains="00011111") == "abcdcbef"
    assert route("abcdcbef", lives="33332222") == "abcdcbef"


def test_a_detour_stays_if_a_gain_follows_at_once():
    assert route("abcdcbef", gains="00000011") == "abcdcbef"
    far = "efghijklmnopqrstu"
    assert route("abcdcb" + far, gains="0" * 22 + "1") == "ab" + far


@pytest.mark.parametrize(
    ("places", "gains", "needed"),
    [
        ("abcdcbe", "0005555", 5),
        ("abcdefg", "0005555", 0),
        ("abcd?fg", "0005555", 5),
        ("abcdcbe", "0005678", 5),
    ],
    ids=["turn", "on the way", "player unseen", "bonus in parts"],
)
def test_a_gain_is_needed_where_the_route_turns_round_for_it(places, gains, needed):
    gains = np.array(list(map(int, gains)))
    found = needed_gains(Places(places), np.arange(len(places)), gains, 3)
    assert found.tolist() == [0] * 3 + [needed] * 4


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), min_size=1, max_size=60))
def test_a_route_makes_only_the_demos_moves_and_misses_no_gain(steps):
    places, draws = np.array(steps).T
    gains = np.cumsum(draws == 0)
    kept = without_loops(Places(places), gains, np.zeros(len(gains)))
    assert (kept[0], kept[-1]) == (0, len(steps) - 1)
    assert (np.diff(kept) > 0).all()
    assert (places[kept[1:]] == places[kept[:-1] + 1]).all()
    assert set(gains[kept]) == set(gains)


def test_a_demo_too_short_for_actions_to_show_is_refused():
    replay = AtariReplay(Demo.from_actions("tennis", [0] * 8), ObservationConfig())
    replay.demo = Demo("tennis", [0] * 8, [0, 1, 0, 0, 0, 0, 0, 0])
    with pytest.raises(UserError, match=r"tracking\.fields"):
        Route(replay, ScreenMatcher(replay), TrackingConfig())


def test_a_doorway_does_not_join_the_two_sides_of_a_room():
    config = read_arguments(["game=montezuma"])[0]
    replay = AtariReplay(Demo.load(ROOT / "demos" / "montezuma-level-1.demo"), config.observation)
    route, emulator, across = (
        Route(replay, RamMatcher(replay, config.tracking.fields), config.tracking),
        Emulator("montezuma"),
        [],
    )
    for step in range(len(replay.images)):
        emulator.restore(replay.state(step))
        across.append(int(emulator.ram()[42]))
    cuts = [(left + 1, joined) for left, joined in pairwise(route.steps) if joined > left + 1]
    assert cuts
    # Whatever the RAM says at a cut, a step later the player must be in about the same place.
    assert max(abs(across[left + 1] - across[joined + 1]) for left, joined in cuts) < 20
