import json
import pickle

from support import FIRST_ROOM, command, finish, refusal, run

from montezuma_backward import Demo


def test_info():
    assert json.loads(run("demo", "info", FIRST_ROOM, "--json"))["positive_rewards"] == 2
    assert "score             400\n" in run("demo", "info", FIRST_ROOM)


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
