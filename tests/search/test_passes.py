"""Scouting, shortening and smoothing, on the real game."""

from contextlib import closing
from dataclasses import replace
from itertools import groupby
from threading import Event

import pytest

from montezuma_backward import Demo
from montezuma_backward.explore import read_arguments
from montezuma_backward.runtime.display import Display
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.polish import Polisher
from montezuma_backward.search.pool import RolloutPool
from montezuma_backward.search.random_policy import RandomPolicy
from montezuma_backward.search.rollouts import RolloutWorker
from montezuma_backward.search.shorten import Waypoints, shortened
from montezuma_backward.search.smooth import TracedStep, smoothed, trace
from montezuma_backward.search.start import Start

NOOP, UP, RIGHT, LEFT, DOWN = b"\0", b"\2", b"\3", b"\4", b"\5"


@pytest.fixture(scope="module")
def config():
    return read_arguments(["game=montezuma"])


@pytest.fixture(scope="module")
def start(config):
    return Start(config)


def trace_of(config, start, actions):
    return trace(start.emulator, config.search, start.entry, actions)


def test_a_spent_key_gives_another_cell_than_one_never_found(config, start, first_room):
    traced = trace_of(config, start, bytes(first_room.actions[::4].tolist()))
    keys = [key for key, _ in groupby((m.score, *m.cell[2:4]) for m in traced)]
    assert keys == [(0, 0, 0), (100, 2, 1), (400, 0, 2)]


@pytest.mark.parametrize(("by_score", "reward"), [(True, 400), (False, 0)])
def test_a_search_for_a_short_way_counts_no_points(config, start, first_room, by_score, reward):
    scout = RolloutWorker(config.game, config.search.replaced({"by_score": by_score}))
    (result,) = scout.run([start.entry.task(bytes(first_room.actions[::4].tolist()))])
    assert (result.visits[-1].reward, result.visits[-1].cell[3]) == (reward, 2)


@pytest.mark.parametrize("keep_lives", [True, False])
def test_a_rollout_stops_at_a_lost_life_and_marks_the_way_to_it(config, start, keep_lives):
    scout = RolloutWorker(config.game, config.search.model_copy(update={"keep_lives": keep_lives}))
    (result,) = scout.run([start.entry.task(DOWN * 12 + RIGHT * 38)])
    assert (result.steps < 50) == result.visits[-1].in_danger == keep_lives
    assert not result.visits[0].in_danger


def test_a_route_leaves_out_loops_but_not_those_that_pay():
    cells_and_scores = zip("abcbdedf", [0, 0, 0, 0, 0, 1, 1, 1], strict=True)
    route = Waypoints([TracedStep(b"\0" + c.encode(), score, b"") for c, score in cells_and_scores])
    assert route.passes == [[0], [1, 3], [4], [5], [6], [7]]
    assert route.waypoint(b"\0c", 0, False) is None
    assert route.waypoint(b"\0z", 1, True) == 3


def test_the_way_across_a_room_is_no_loop_though_the_room_changes_before_the_position():
    cells = [b"A1", b"A0", b"B0", b"B2", b"B1", b"B0", b"C0", b"C2", b"C2"]
    route = Waypoints([TracedStep(b"\0" + cell, 0, b"") for cell in cells], area_bytes=2)
    assert route.passes == [[0], [1], [3], [4], [7, 8]]
    assert route.waypoint(b"\0B0", 0, False) is None


def test_a_like_reward_in_another_room_does_not_stand_for_the_routes():
    steps = zip([b"Aa", b"Ab", b"Ba", b"Ba", b"Bb"], [0, 0, 0, 0, 50], strict=True)
    route = Waypoints([TracedStep(b"\0" + cell, score, b"") for cell, score in steps], area_bytes=2)
    assert route.waypoint(b"\0Bz", 50, True) == 3
    assert route.waypoint(b"\0Az", 50, True) is None


def test_shortening_removes_a_detour(config, start, first_room):
    route = bytes(first_room.until_score(100).actions[::4].tolist())
    for wait in range(100):  # until the skull is where the route expects it
        actions = (DOWN * 6 + UP * 8) * 3 + NOOP * wait + route
        if (traced := trace_of(config, start, actions))[-1].score:
            break
    with closing(RolloutPool(config.game, config.search, 1, World())) as pool:
        policy = RandomPolicy(start.emulator, config.search, 0)
        entry = shortened(start.entry, actions, Waypoints(traced), pool, policy, lambda _: False)
        assert (
            shortened(start.entry, actions, Waypoints(traced), pool, policy, lambda _: True)
            is start.entry
        )
    assert trace_of(config, start, entry.useful_actions())[-1].score == 100
    assert entry.useful_steps < len(route) + 15 < len(actions) - 25


# Stuck at a second reward, it retreats to before the first, which must not count twice.
@pytest.mark.parametrize(
    ("kills", "spare", "score"), [([20], 25, 100), ([20], 24, 0), ([36, 42], 50, 100)]
)
def test_shortening_leaves_out_rewards_that_it_cannot_win_again(config, start, kills, spare, score):
    actions = bytes(Demo.load("montezuma-first-room").until_score(100).actions[::4].tolist())
    traced = trace_of(config, start, actions + NOOP)
    lucky = [
        step._replace(score=step.score + 25 * sum(kill <= number for kill in kills))
        for number, step in enumerate(traced)
    ]
    with closing(RolloutPool(config.game, config.search, 1, World())) as pool:
        pool.round_size, policy = 8, RandomPolicy(start.emulator, config.search, 0)

        def give_up(done):
            return done < 0.5 and pool.frames > 50_000 * len(kills)

        entry = shortened(start.entry, actions, Waypoints(lucky), pool, policy, give_up, spare)
    assert entry.score == score


def test_smoothing_drops_the_presses_that_do_nothing_and_no_others(config, start):
    actions = NOOP * 3 + UP + NOOP * 3 + DOWN * 6 + RIGHT + DOWN * 8 + RIGHT * 3
    traced = trace_of(config, start, actions)
    result = smoothed(start.emulator, start.entry, actions, traced, lambda: False)
    assert trace_of(config, start, result)[-1] == traced[-1]
    assert len(list(groupby(result))) < len(list(groupby(actions)))


def test_a_larger_bonus_than_the_originals_still_leads_along_the_route():
    cells_and_scores = zip("abacd", [0, 10, 10, 10, 30], strict=True)
    route = Waypoints([TracedStep(b"\0" + c.encode(), score, b"") for c, score in cells_and_scores])
    assert route.waypoint(b"\0a", 15, False, after=1) == 2
    assert route.waypoint(b"\0a", 5, False, after=1) is None
    assert route.waypoint(b"\0d", 15, False, after=1) is None


@pytest.mark.parametrize("is_known", [False, True])
def test_the_part_of_a_play_that_is_known_is_not_shortened_again(config, start, is_known):
    detour = (DOWN * 6 + UP * 8) * 3
    route = bytes(Demo.load("montezuma-first-room").until_score(100).actions[::4].tolist())
    plays = (detour + NOOP * wait + route for wait in range(100))
    actions = next(play for play in plays if trace_of(config, start, play)[-1].score)
    with closing(RolloutPool(config.game, config.search, 1, World())) as pool:
        entry = start.entry.children(actions, pool.run([start.entry.task(actions)])[0])[-1]
        polisher = Polisher(config, start, pool, 10**6, Event(), Display())
        demo = polisher.demo(entry, [actions] * is_known)
    assert demo.score == 100
    assert (demo.frames > 4 * (len(route) + len(detour) / 2)) == is_known


# The whole play has 400 points, and finishes a level. Shortening stops short of that, at `reached`.
@pytest.mark.parametrize(
    ("enough", "reached", "is_taken"),
    [(1, 400, False), (0.99, 400, True), (0.25, 100, True), (0.26, 100, False)],
)
def test_a_shorter_play_needs_enough_of_the_gains_and_the_level_only_if_all_are_asked_for(
    config, start, first_room, monkeypatch, enough, reached, is_taken
):
    actions = bytes(first_room.actions[::4].tolist())
    with closing(RolloutPool(config.game, config.search, 1, World())) as pool:
        passed = start.entry.children(actions, pool.run([start.entry.task(actions)])[0])
        part, last = next(entry for entry in passed if entry.score == reached), passed[-1]
        whole = replace(last, cell=b"\1" + last.cell[1:], cost=last.cost + 1)
        monkeypatch.setattr("montezuma_backward.search.polish.shortened", lambda *_: part)
        polisher = Polisher(config, start, pool, 10**6, Event(), Display(), enough)
        assert polisher._shorter(whole, []) is (part if is_taken else whole)
