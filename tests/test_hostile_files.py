"""Files that are damaged, foreign, or made to do harm."""

import io
import json
import os
import pickle
import sys
import zipfile

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import FIRST_ROOM, FIXTURES, finish

from montezuma_backward import Demo
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.errors import UserError

SMALL = FIXTURES / "run-1" / "checkpoints" / "latest.pt"


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def doubled(times):
    """A few bytes of pickle that stand for 2**times values."""
    value = (0,)
    for _ in range(times):
        value = (value, value)
    return value


def edited(**changes):
    torch.save(torch.load(SMALL) | changes, file := io.BytesIO())
    return file.getvalue()


def zip_bomb():
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("archive/data.pkl", "w") as member,
    ):
        for _ in range(600):
            member.write(bytes(2**20))
    return file.getvalue()


@pytest.mark.slow
def test_each_is_refused_unrun_within_2_gb(tmp_path):
    trap, config = Call(os.mkdir, str(tmp_path / "ran")), torch.load(SMALL)["config"]
    huge = config | {"policy": config["policy"] | {"convolutions": [[8192, 1, 1]] * 32}}
    files = {
        "code.demo": (pickle.dumps({"actions": trap}), "would run code"),
        "doubled.demo": (pickle.dumps({"actions": doubled(28)}), "would expand"),
        "shared.demo": (pickle.dumps({"checkpoints": [bytes(2**20)] * 9999}), "would expand"),
        "nested.demo": (b"\x80\x02})" + b"\x85" * 10**6 + b"K\0s.", "nested"),
        "sets.demo": (b"\x80\x04" + b"\x8f" * 10**7 + b".", "would expand"),
        "length.demo": (b"\x80\x04\x8e" + (2**40).to_bytes(8, "little"), "damaged"),
        "checkpoint.demo": (SMALL.read_bytes(), "not a demo"),
        "code.pt": (edited(demo=trap), "would run"),
        "bytearray.pt": (edited(demo=Call(bytearray, 2**33)), "would run"),
        "doubled.pt": (edited(demo=doubled(28)), "would expand"),
        "network.pt": (edited(config=huge), "damaged"),
        "zip.pt": (zip_bomb(), "larger than the limit"),
        "newer.pt": (edited(format_version=99), "Upgrade"),
        "cut.pt": (SMALL.read_bytes()[:-99], "damaged"),
        "demo.pt": (FIRST_ROOM.read_bytes(), "not a checkpoint"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    for name in ("sparse.demo", "sparse.pt"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**33)
        files[name] = None, "larger than the limit"
    code = """
import json, resource, sys
from montezuma_backward import Demo, load_agent
from montezuma_backward.errors import UserError
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
for name in sys.argv[1:]:
    try:
        (load_agent if name.endswith(".pt") else Demo.load)(name)
    except UserError as error:
        assert not isinstance(error.__cause__, MemoryError)
        print(json.dumps(str(error)))
"""
    lines = finish([sys.executable, "-c", code, *files], cwd=tmp_path).stdout.splitlines()
    for (name, (_, cause)), line in zip(files.items(), lines, strict=True):
        assert name in line and cause in json.loads(line)
    assert not (tmp_path / "ran").exists()


@given(st.data())
def test_a_damaged_checkpoint_is_refused_or_unharmed(tmp_path_factory, data):
    content = bytearray(SMALL.read_bytes())
    for place in data.draw(st.lists(st.integers(-3000, 3000), min_size=1, max_size=3)):
        content[place] = data.draw(st.integers(0, 255))
    (path := tmp_path_factory.getbasetemp() / "fuzzed.pt").write_bytes(content)
    try:
        loaded = Checkpoint.load(path)
    except UserError as error:
        assert "\n" not in str(error)
    else:
        torch.testing.assert_close(loaded.weights, Checkpoint.load(SMALL).weights, rtol=0, atol=0)


@pytest.mark.slow
def test_a_long_demo_is_within_the_limits(first_room, tmp_path):
    frames, (state,) = 800_000, first_room.checkpoints.values()
    states = {frame: state + b"%d" % frame for frame in range(0, frames, 1000)}
    Demo(first_room.game, [1] * frames, [0.5] * frames, None, states).save(tmp_path / "long.demo")
    assert Demo.load(tmp_path / "long.demo").frames == frames
