from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from montezuma_backward import Demo
from montezuma_backward.recording.tape import Tape

EDITS = st.lists(st.tuples(st.integers(0, 5), st.integers(1, 70), st.integers(0, 70)), max_size=8)


@pytest.mark.parametrize("game", ["montezuma", "pong"])
@settings(max_examples=6)
@given(EDITS)
def test_after_any_rewinds_the_tape_is_what_plain_play_gives(game, edits):
    tape, kept = Tape(Demo.empty(game)), []
    for action, played, rewound in edits:
        for _ in range(played):
            tape.play(action)
        tape.rewind(rewound)
        kept += [action] * played
        del kept[max(len(kept) - rewound, 0) :]
    assert tape.check()
    demo = tape.demo("")
    assert demo.actions.tolist() == kept
    plain = demo.emulator_at(demo.frames)
    assert (plain.ram() == tape.emulator.ram()).all()
    assert (plain.ale.getScreenRGB() == tape.screen()).all()


def test_a_rewind_takes_back_the_score(first_room):
    tape = Tape(first_room)
    assert tape.score == 400
    tape.rewind(100)
    assert (tape.score, tape.demo("").digest) == (100, first_room.until_frame(632).digest)


def test_play_that_would_not_replay_is_found_and_cut(first_room):
    tape = Tape(first_room.until_frame(50))
    tape.emulator.write_ram({58: 1})  # what an inexact restore would do
    for action in first_room.actions[50:90]:
        tape.play(action)
    assert tape.check(50)
    assert not tape.check()
    assert (tape.frames, tape.emulator.lives()) == (51, 6)
    for action in first_room.actions[51:]:
        tape.play(action)
    assert tape.check()
    assert tape.demo("").verify().digest == first_room.digest


def test_patches_hold_until_they_are_rewound(first_room):
    tape = Tape(replace(first_room.until_frame(100), patches={40: {58: 2}}))
    tape.rewind(55)
    assert (tape.emulator.lives(), tape.check()) == (3, True)
    tape.rewind(10)
    assert (tape.emulator.lives(), tape.demo("").patches) == (6, {})


def test_nothing_is_recorded_after_the_game_is_over():
    tape = Tape(Demo.empty("montezuma"))
    for _ in range(3000):
        tape.play(4)  # off the ledge, again and again
    demo = tape.demo("")
    assert tape.is_over
    assert demo.frames < 3000
    assert np.array_equal(demo.lives, demo.verify().lives)
