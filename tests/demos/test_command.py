import json
import pickle

import av
import numpy as np
import pytest
from PIL import Image
from support import FIRST_ROOM, command, finish, refusal, run

from montezuma_backward import Demo


def test_info():
    assert json.loads(run("demo", "info", FIRST_ROOM, "--json"))["positive_rewards"] == 2
    assert "score                400\n" in run("demo", "info", FIRST_ROOM)


def test_verify_reports_both_verdicts(first_room, tmp_path):
    expected = {"game": "montezuma_revenge", "frames": first_room.frames, "score": 400}
    verdict = json.loads(run("demo", "verify", FIRST_ROOM, "--json"))
    assert verdict.items() >= (expected | {"verified": True}).items()

    Demo(first_room.game, first_room.actions * 0, first_room.rewards).save(tmp_path / "bad.demo")
    done = finish(command("demo", "verify", tmp_path / "bad.demo", "--json"), succeeds=False)
    assert json.loads(done.stdout).items() >= (expected | {"verified": False}).items()
    assert "does not replay" in done.stderr


def test_convert_completes_a_bare_demo_and_overwrites_nothing(first_room, tmp_path):
    bare = {"actions": first_room.actions.tolist(), "rewards": first_room.rewards.tolist()}
    (tmp_path / "bare.demo").write_bytes(pickle.dumps(bare))
    assert "--game" in refusal("demo", "convert", "bare.demo", cwd=tmp_path)
    run("demo", "convert", "bare.demo", "--game", "montezuma", cwd=tmp_path)
    converted = Demo.load(tmp_path / "bare-converted.demo")
    assert (converted.digest, converted.checkpoints) == (first_room.digest, first_room.checkpoints)
    assert "exists" in refusal("demo", "convert", FIRST_ROOM, "--out", "bare.demo", cwd=tmp_path)
    assert pickle.loads((tmp_path / "bare.demo").read_bytes()) == bare


def test_info_warns_of_long_gaps_and_lost_lives(first_room, tmp_path):
    assert json.loads(run("demo", "info", FIRST_ROOM, "--json"))["warnings"] == []
    rewards, lives = np.zeros(5000), np.full(5000, 3)
    rewards[[99, 1599, 4599]], lives[2000:] = 1, 2
    Demo("pong", np.zeros(5000), rewards, lives).save(tmp_path / "slow.demo")
    gaps, losses = json.loads(run("demo", "info", tmp_path / "slow.demo", "--json"))["warnings"]
    assert "reward: 2. The longest is 3,000 frames, from frame 1,600." in gaps
    assert "Lives lost: 1, the first at frame 2,001." in losses


def test_trim_by_score_or_frame(first_room, tmp_path):
    run("demo", "trim", FIRST_ROOM, "--score", "1e2", cwd=tmp_path)
    trimmed = Demo.load(tmp_path / "montezuma-first-room-trimmed.demo")
    assert trimmed.digest == first_room.until_score(100).digest
    assert trimmed.origin.startswith(first_room.origin)
    run("demo", "trim", FIRST_ROOM, "--frame", "77", "-o", "a.demo", cwd=tmp_path)
    assert Demo.load(tmp_path / "a.demo").frames == 77
    assert "only 732" in refusal(
        "demo", "trim", FIRST_ROOM, "--frame", "1,000", "-o", tmp_path / "b"
    )
    assert "exists" in refusal("demo", "trim", "a.demo", "--frame=5", "-o", "a.demo", cwd=tmp_path)


@pytest.mark.parametrize("name", ["film.mp4", "film.GIF"])
def test_render_shows_the_demo_at_its_own_pace(first_room, tmp_path, name):
    run("demo", "render", FIRST_ROOM, "--out", tmp_path / name, "--speed", 2)
    with av.open(tmp_path / name) as film:
        pictures = list(film.decode(video=0))
    assert pictures[-1].time == pytest.approx(first_room.frames / 60 / 2, abs=0.1)
    shown = pictures[-1].to_ndarray(format="rgb24")[:420:2, ::2].astype(int)
    assert np.abs(shown - first_room.emulator_at(first_room.frames).ale.getScreenRGB()).mean() < 8
    with Image.open(tmp_path / "film.png") as sheet:
        assert np.asarray(sheet.convert("L"))[40:700].mean() < 128  # the game's dark screens
    assert "exists" in refusal("demo", "render", FIRST_ROOM, "--out", tmp_path / "film.png")
    assert ".mp4, .gif" in refusal("demo", "render", FIRST_ROOM, "--out", tmp_path / "film.avi")
