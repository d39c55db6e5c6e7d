"""Scouting, shortening and smoothing, on the real game."""

from itertools import groupby

import pytest

from montezuma_backward.distributed import World
from montezuma_backward.explore import read_arguments
from montezuma_backward.search.crew import Crew
from montezuma_backward.search.dice import Dice
from montezuma_backward.search.scout import Scout
from montezuma_backward.search.shorten import Route, shortened
from montezuma_backward.search.smooth import smoothed
from montezuma_backward.search.start import Start
from montezuma_backward.search.trace import Moment, trace

NOOP, UP, RIGHT, LEFT, DOWN = b"\0", b"\2", b"\3", b"\4", b"\5"


@pytest.fixture(scope="module")
def config():
    return read_arguments(["game=montezuma"])


@pytest.fixture(scope="module")
def start(config):
    return Start(config)


def traced(config, start, actions):
    return trace(start.console, config.search, start.way, actions)


def test_a_spent_key_gives_another_cell_than_one_never_found(config, start, first_room):
    moments = traced(config, start, bytes(first_room.actions[::4].tolist()))
    keys = [key for key, _ in groupby((m.score, *m.cell[2:4]) for m in moments)]
    assert keys == [(0, 0, 0), (100, 2, 1), (400, 0, 2)]


@pytest.mark.parametrize("keep_lives", [True, False])
def test_a_scout_stops_at_a_lost_life_and_marks_the_way_to_it(config, start, keep_lives):
    scout = Scout(config.game, config.search.model_copy(update={"keep_lives": keep_lives}))
    (report,) = scout.run([start.way.errand(DOWN * 12 + RIGHT * 38)])
    assert (report.steps < 50) == report.finds[-1].in_danger == keep_lives
    assert not report.finds[0].in_danger


def test_a_route_leaves_out_loops_but_not_those_that_pay():
    cells_and_scores = zip("abcbdedf", [0, 0, 0, 0, 0, 1, 1, 1], strict=True)
    route = Route([Moment(b"\0" + c.encode(), score, b"") for c, score in cells_and_scores])
    assert route.passes == [[0], [1, 3], [4], [5], [6], [7]]
    assert route.waypoint(b"\0c", 0, False) is None
    assert route.waypoint(b"\0z", 1, True) == 3


def test_shortening_removes_a_detour(config, start, first_room):
    route = bytes(first_room.until_score(100).actions[::4].tolist())
    for wait in range(100):  # until the skull is where the route expects it
        actions = (DOWN * 6 + UP * 8) * 3 + NOOP * wait + route
        if (moments := traced(config, start, actions))[-1].score:
            break
    with Crew(config.game, config.search, 1, World()) as crew:
        dice = Dice(start.console, config.search, 0)
        way = shortened(start.way, actions, Route(moments), crew, dice, lambda _: False)
        assert shortened(start.way, actions, Route(moments), crew, dice, lambda _: True) is None
    assert traced(config, start, way.useful_actions())[-1].score == 100
    assert way.useful_steps < len(route) + 15 < len(actions) - 25


def test_smoothing_drops_the_presses_that_do_nothing_and_no_others(config, start):
    actions = NOOP * 3 + UP + NOOP * 3 + DOWN * 6 + RIGHT + DOWN * 8 + RIGHT * 3
    moments = traced(config, start, actions)
    result = smoothed(start.console, start.way, actions, moments, lambda: False)
    assert traced(config, start, result)[-1] == moments[-1]
    assert len(list(groupby(result))) < len(list(groupby(actions)))
