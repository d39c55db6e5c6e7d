"""What `search.cells=auto` finds, against what is known of the games' RAM."""

import numpy as np
import pytest

from montezuma_backward import Demo, api
from montezuma_backward.config import TrackingConfig
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.ram import RamReader
from montezuma_backward.search import progress
from montezuma_backward.search.changes import (
    ACROSS,
    ALONE,
    WITH_REWARD,
    WITH_SCENE,
    ChangeCounter,
    no_changes,
)
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.position import Coordinate, addresses_in_room, find_position
from montezuma_backward.search.survey import Survey


def states_along(demo, frames):
    emulator = demo.emulator_at(0)
    return emulator, [emulator.pack() for frame in demo.replay(emulator) if frame in frames]


def test_the_position_is_found_along_a_demo(first_room):
    found = find_position(*states_along(first_room, range(8, 640, 20)))
    assert {(c.name, c.address) for c in found} == {("x", 42), ("y", 43)}


def test_a_player_who_only_goes_up_and_down_has_one_coordinate():
    up = Emulator("freeway").action_named("UP")
    found = find_position(
        *states_along(Demo.from_actions("freeway", [up] * 400), range(0, 400, 40))
    )
    assert [(c.name, c.address) for c in found] == [("y", 14)]


def test_a_position_is_told_from_the_heading_that_moves_it():
    turns = np.repeat(np.random.default_rng(0).integers(3, size=100), 16).tolist()
    found = find_position(*states_along(Demo.from_actions("skiing", turns), range(40, 1600, 48)))
    assert found[0].address == 25


def test_a_room_where_the_players_sprite_is_a_shot_has_its_own_position():
    to_the_room = [("UPLEFT", 72), ("UPRIGHT", 4), ("UP", 28), ("UPLEFT", 64)]
    inside = [("DOWN", 40), ("DOWNLEFT", 44), ("UPLEFT", 40), ("LEFT", 100)]
    named = Emulator("venture").action_named
    demo = Demo.from_actions(
        "venture", [named(name) for name, frames in to_the_room + inside for _ in range(frames)]
    )
    survey = Survey([Coordinate(85, "x", 1, 150), Coordinate(26, "y", 1, 78)], rooms=[90])
    emulator, states = states_along(demo, [*range(4, 84, 4), *range(200, 380, 8)])
    rams = [emulator.unpack(state) or emulator.ram() for state in states]
    survey.probe_rooms(emulator, states, np.array(rams))
    hall, room = rams[0], rams[-1].copy()
    room[85] += 40  # the shot flies on
    for fields in survey.tracking_fields(), survey.search_config(SearchConfig()).fields:
        assert RamReader(fields).read(hall)[1] == hall[85]
        assert RamReader(fields).read(room)[1] == room[79]
    printed = survey.game_config("venture", SearchConfig())["tracking"]
    assert [*TrackingConfig(**printed).fields] == survey.tracking_fields()


def test_a_jump_is_not_taken_for_a_shot(first_room):
    position = [Coordinate(42, "x", 4, 150), Coordinate(43, "y", 4, 100)]
    assert addresses_in_room(*states_along(first_room, range(8, 640, 32)), position) == [42, 43]


def test_the_room_and_the_things_carried_mark_progress_and_the_score_does_not():
    demo = Demo.load("montezuma-level-1")
    emulator = demo.emulator_at(0)
    counter, rams, scores = ChangeCounter(emulator, [42, 43]), [], []
    for frame in demo.replay(emulator):
        if frame % 4 == 0:
            counter.step(demo.rewards[frame - 4 : frame].any())
            rams.append(emulator.ram())
            scores.append(demo.scores[frame])
    changes = counter.counts()
    assert changes[WITH_SCENE, 3] > 5 * changes[[WITH_REWARD, ALONE], 3].sum()
    scenes, items = progress.candidates(changes, len(rams), np.array(rams), np.array(scores))
    assert 3 in progress.room_bytes(changes, scenes, np.array(rams))
    assert 65 in items
    assert not {0, 42, 43} & {*scenes, *items}  # the clock and the position
    assert not {19, 20, 21} & {*items}  # the score


@pytest.mark.parametrize(("second", "tracked"), [("last room", [0]), ("colour", [0, 1])])
def test_a_route_does_not_ask_which_way_led_into_a_room(second, tracked):
    rooms = np.array([*range(21), 19])  # so one room is entered from both sides
    rams = np.zeros((len(rooms), 128), np.uint8)
    rams[:, 0], rams[1:, 1] = rooms, rooms[:-1] + 100 * (second == "colour")
    survey, changes = Survey(position=[Coordinate(9, "x", 4, 150)]), no_changes()
    changes[[WITH_SCENE, ACROSS], :2] = 21
    survey.count(changes, 1000)
    survey.choose_areas(rams, np.zeros(len(rams)))
    assert survey.rooms == [0, 1]
    assert [known.address for known in survey.tracking_fields()] == [*tracked, 9]


def test_a_byte_that_makes_too_many_areas_or_none_is_left_out():
    room, noise = np.arange(100) // 25, np.arange(100)
    rams = np.stack([room, noise, 2 * room, noise % 2], axis=1)
    assert progress.within_limit(rams, [0], [1, 2, 3], max_areas=10) == [0, 2, 3]
    assert progress.without_repeats(rams, [0, 2, 3]) == [0, 3]


@pytest.mark.slow
def test_a_demo_scores_no_less_than_a_constant_action(tmp_path):
    held = Demo.from_actions("freeway", [Emulator("freeway").action_named("UP")] * 8192)
    keys = {"total_frames": 1.2e5, "shorten": False, "processes": 1}

    def stop(row):
        raise api.Stop

    result = api.explore(game="freeway", out=tmp_path / "a.demo", callbacks=[stop], **keys)
    assert result.demos[tmp_path / "a.demo"].score >= held.score > 15


@pytest.mark.slow
def test_workers_and_a_resume_change_nothing(tmp_path):
    def digest(name, frames, processes):
        keys = {"total_frames": frames, "processes": processes, "shorten": False}
        return (
            api.explore(game="seaquest", out=tmp_path / name, **keys).demos[tmp_path / name].digest
        )

    digest("a.demo", 2e4, 2)
    assert digest("a.demo", 4e4, 1) == digest("b.demo", 4e4, 1)
