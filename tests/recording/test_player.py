import pytest
from support import FIRST_ROOM

from montezuma_backward import Demo
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.recording.autosave import Autosave
from montezuma_backward.recording.controls import choose_action
from montezuma_backward.recording.player import Player
from montezuma_backward.recording.tape import Tape

NOOP, FIRE, RIGHT = 0, 1, 3


@pytest.fixture
def tape():
    return Tape(Demo.empty("montezuma"))


def hold(player, control, ticks):
    for tick in range(ticks):
        player.tick({control} - {None}, [control] if control and not tick else [])


def test_it_waits_for_a_move_at_first_and_after_a_rewind(tape):
    player = Player(tape, 4)
    hold(player, None, 5)
    hold(player, "right", 10)
    hold(player, None, 2)
    hold(player, "rewind", 6)
    hold(player, None, 5)
    hold(player, "fire", 1)
    assert tape.demo("").actions.tolist() == [RIGHT] * 6 + [FIRE]


def test_pause_and_single_steps(tape):
    player = Player(tape, 3)
    hold(player, "right", 1)
    hold(player, "pause", 4)
    hold(player, "fire", 4)
    player.tick({"fire", "step"}, ["step"])
    hold(player, None, 4)
    assert player.notice == "Paused"
    hold(player, "pause", 2)
    assert tape.demo("").actions.tolist() == [RIGHT] + [FIRE] * 3 + [NOOP] * 2


def test_slow_motion_plays_fewer_frames_and_loses_no_tap(tape):
    player = Player(tape, 4)
    hold(player, "slow", 2)
    hold(player, "slow", 2)
    hold(player, "fire", 1)
    hold(player, None, 15)
    assert tape.demo("").actions.tolist() == [FIRE, NOOP, NOOP, NOOP]


@pytest.mark.parametrize(
    ("game", "held", "expected"),
    [
        ("montezuma", ["up", "left", "fire"], "UPLEFTFIRE"),
        ("montezuma", ["right_fire", "rewind"], "RIGHTFIRE"),
        ("montezuma", ["left", "right", "down"], "DOWN"),
        ("pong", ["up", "right"], "RIGHT"),
        ("freeway", ["fire"], "NOOP"),
    ],
)
def test_held_controls_give_the_nearest_action_of_the_game(game, held, expected):
    names = [action.name for action in Emulator(game).action_set]
    assert names[choose_action(held, names)] == expected


def test_a_failed_save_is_shown_and_tried_again(tape, tmp_path):
    (tmp_path / "folder").write_text("in the way")
    autosave = Autosave(tape, tmp_path / "folder" / "a.demo", "", 0)
    tape.play(RIGHT)
    while not autosave.problem:
        autosave.tick()
    (tmp_path / "folder").unlink()
    while autosave.problem:
        autosave.tick()
    assert Demo.load(tmp_path / "folder" / "a.demo").frames == 1


@pytest.mark.parametrize("in_place", [True, False])
def test_a_tape_rewound_to_nothing_leaves_no_stub(first_room, tmp_path, in_place):
    tape, out = Tape(first_room), tmp_path / "a.demo"
    autosave = Autosave(tape, out, "", 0, FIRST_ROOM if in_place else None)
    tape.rewind(700)
    autosave.tick()
    tape.rewind(700)
    autosave.finish()
    assert out.read_bytes() == FIRST_ROOM.read_bytes() if in_place else not out.exists()
