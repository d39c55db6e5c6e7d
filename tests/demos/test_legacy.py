import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from support import published_demo

from montezuma_backward import Demo
from montezuma_backward.demos.replay import ReplayError
from montezuma_backward.envs.atari.emulator import Emulator, rom_checksums
from montezuma_backward.errors import UserError


def old_state(emulator, md5):
    """The parts of an atari-py state that the import reads, where atari-py put them."""
    head = (bytes(28) + md5.encode()).ljust(146, b"\0") + b"M6532\x80\0\0\0"
    return np.frombuffer(head + emulator.ram().astype("<u4").tobytes() + bytes(300), np.uint8)


def record_2018(actions, md5=None, meddle=lambda frame, emulator: None):
    emulator = Emulator("montezuma")
    md5 = md5 or rom_checksums()[emulator.game]
    content = {"actions": list(actions), "rewards": [], "checkpoints": []}
    for frame, action in enumerate(actions, 1):
        content["rewards"].append(np.float64(emulator.act(action)))
        meddle(frame, emulator)
        if frame % 100 == 0:
            content["checkpoints"].append(old_state(emulator, md5))
    return content | {"checkpoint_action_nr": list(range(100, len(actions) + 1, 100))}


def load(tmp_path, content, game=None, name="old.demo", protocol=3):
    (tmp_path / name).write_bytes(pickle.dumps(content, protocol))
    return Demo.load(tmp_path / name, game)


@pytest.fixture(scope="module")
def old(first_room):
    return record_2018(first_room.actions.tolist())


@pytest.mark.parametrize("protocol", range(6))
def test_every_pickle_protocol_and_numpy_spelling_imports(first_room, old, tmp_path, protocol):
    content = old | {
        "actions": np.array(old["actions"], ">i4"),
        "checkpoint_action_nr": list(np.array(old["checkpoint_action_nr"])),
        "lives": [np.int32(6)] * (first_room.frames + 1),
        "cells": [],
        "unused": np.empty(0),
    }
    demo = load(tmp_path, content, protocol=protocol)
    assert demo.digest == first_room.digest
    assert not demo.checkpoints  # an old state must never reach the emulator


def test_an_extra_leading_reward_is_dropped(first_room, old, tmp_path):
    assert load(tmp_path, old | {"rewards": [0, *old["rewards"]]}).digest == first_room.digest


def test_a_shorter_reset_is_mended_by_a_shift_and_not_a_patch(tmp_path):
    demo = Demo.from_actions("pong", [0] * 600)  # the ball keeps its own time
    content = {key: [0] * 4 + getattr(demo, key).tolist() for key in ("actions", "rewards")}
    assert load(tmp_path, content, "pong").digest == demo.digest


def test_ram_that_differs_becomes_a_patch_and_the_user_is_told(tmp_path):
    def put_below_key(frame, emulator):
        if frame == 100:
            emulator.write_ram({42: 13, 43: 192})

    content = record_2018([0] * 110 + [1] * 120, meddle=put_below_key)
    demo = load(tmp_path, content)
    assert demo.patches == {100: {42: 13, 43: 192}}
    assert demo.verify().score == 100
    assert "plays without it" in demo.warnings[0]


def test_the_game_comes_from_the_rom_then_the_user_then_the_file_name(first_room, old, tmp_path):
    bare = {"actions": old["actions"], "rewards": old["rewards"]}
    assert load(tmp_path, old, name="Pong.demo").game == first_room.game
    assert load(tmp_path, bare, "MontezumaRevenge", name="Pong.demo").game == first_room.game
    assert load(tmp_path, bare, name="MontezumaRevenge.demo").game == first_room.game
    with pytest.raises(UserError, match="--game"):
        load(tmp_path, bare)
    with pytest.raises(UserError, match="of montezuma_revenge, not pitfall"):
        load(tmp_path, old, "pitfall")


def test_a_demo_that_no_repair_mends_is_refused(old, tmp_path):
    with pytest.raises(ReplayError, match="at frame 10 "):
        load(tmp_path, old | {"rewards": [0] * 9 + [7] + old["rewards"][10:]})


@pytest.mark.parametrize(
    ("name", "frames", "score"),
    [("MontezumaRevenge", 53_057, 71_500), ("Pitfall", 42_036, 48_990), ("Pong", 22_869, 5)],
)
@pytest.mark.slow
def test_published_demos_replay_with_no_patch(name, frames, score):
    demo = Demo.load(published_demo(name)).verify()
    assert (demo.frames, demo.score, demo.patches) == (frames, score, {})


ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | st.binary(max_size=9) | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.integers(), inner, max_size=2),
    max_leaves=6,
) | npst.arrays(npst.scalar_dtypes(), npst.array_shapes(min_dims=0, min_side=0, max_side=3))


@given(st.data())
def test_any_2018_file_is_imported_or_refused(tmp_path_factory, old, data):
    content = {key: values[: 1 if "checkpoint" in key else 100] for key, values in old.items()}
    content["rewards"][-1] = data.draw(st.sampled_from([0, 100]))  # 100 sends it to the patches
    key = data.draw(st.sampled_from([*content, "lives", "game", "patches"]))
    if key in content and data.draw(st.booleans()):
        content[key][data.draw(st.integers(0, len(content[key]) - 1))] = data.draw(ANYTHING)
    else:
        content[key] = data.draw(ANYTHING)
    raw = bytearray(pickle.dumps(content, data.draw(st.integers(0, 5))))
    for place in data.draw(st.lists(st.integers(0, len(raw) - 1), max_size=2)):
        raw[place] = data.draw(st.integers(0, 255))
    (path := tmp_path_factory.getbasetemp() / "fuzzed.demo").write_bytes(raw)
    try:
        demo = Demo.load(path, "montezuma")
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert demo.verify().digest == demo.digest
