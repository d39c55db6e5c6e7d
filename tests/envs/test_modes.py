"""Game modes, difficulties and the other options of a stock environment."""

import gymnasium as gym
import numpy as np
import pytest
from support import FIXTURES, TINY, refusal, run

from montezuma_backward import Demo, ReplayResetEnv, export_demos, import_demos, load_agent, record
from montezuma_backward.config import EvaluateConfig
from montezuma_backward.errors import UserError
from montezuma_backward.evaluation.episodes import episode_as_demo
from montezuma_backward.recording.run import starting_demo
from montezuma_backward.recording.tape import Tape

FILE = FIXTURES / "demo-2.demo"
VARIANT = {"mode": 1, "difficulty": 1}


def stock(**options):
    return gym.make("ALE/SpaceInvaders-v5", **{"repeat_action_probability": 0} | options)


def ram(env):
    return env.unwrapped.ale.getRAM().tolist()


@pytest.mark.parametrize("full", [False, True])
def test_the_wrapper_plays_as_the_stock_environment_that_it_was_given(full):
    env = ReplayResetEnv(stock(**VARIANT, full_action_space=full), Demo.load(FILE))
    plain = stock(**VARIANT, full_action_space=full)
    assert env.action_space == plain.action_space
    env.reset(options={"start_frame": 0})
    plain.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=80):
        env.step(action)
        plain.step(action)
        assert ram(env) == ram(plain)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "demo has mode=1 and difficulty=1"),
        ({"mode": 2, "difficulty": 1}, "environment has mode=2"),
        (VARIANT | {"obs_type": "ram"}, "obs_type"),
        (VARIANT | {"continuous": True}, "continuous"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        ReplayResetEnv(stock(**options), Demo.load(FILE))


def test_a_demo_is_made_from_a_stock_environment_with_its_mode():
    demo = Demo.load(FILE)
    assert Demo.from_env(stock(**VARIANT), demo.actions[::4]).digest == demo.digest
    with pytest.raises(UserError, match="minimal action set"):
        Demo.from_env(stock(full_action_space=True), [0])


def test_the_default_mode_has_one_digest_and_an_unknown_one_is_refused():
    named = Demo.from_actions("pong", [0], mode=0, difficulty=0)
    assert named.digest == Demo.from_actions("pong", [0]).digest
    with pytest.raises(UserError, match=r"no mode 7. Use one of \[0, 1\]"):
        Demo.from_actions("pong", [0], mode=7)


def test_training_and_evaluation_take_the_demos_mode(tmp_path):
    keys = [*TINY, f"demo={FILE}", "total_frames=1", "video_every=null"]
    assert "the run has mode=2" in refusal("train", *keys, "mode=2", cwd=tmp_path)
    run("train", *keys, f"run_dir={tmp_path / 'run'}")
    config = EvaluateConfig(checkpoint="", max_episode_frames=200)
    played = episode_as_demo(load_agent(tmp_path / "run"), config, 0)  # compares every state
    assert (played.mode, played.difficulty) == (1, 1)
    assert "cannot change" in refusal("train", f"run_dir={tmp_path / 'run'}", "mode=2")


def test_a_search_and_a_recording_go_on_in_the_demos_mode(tmp_path):
    output = run("explore", f"from_demo={FILE}", "total_frames=1e3", "processes=1", cwd=tmp_path)
    assert "restore exactly" not in output
    found = Demo.load(tmp_path / "space_invaders.demo")
    assert found.verify().score > Demo.load(FILE).score
    tape = Tape(found)
    tape.rewind(50)
    assert tape.check()
    assert [(demo.mode, demo.difficulty) for demo in (found, tape.demo(""))] == [(1, 1)] * 2


def test_a_dataset_keeps_the_mode(tmp_path, monkeypatch):
    pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    demo = Demo.load(FILE)
    assert import_demos(export_demos([demo], "mine/modes-v0"))[0].digest == demo.digest


def test_a_recording_is_imported_in_the_mode_that_is_given(tmp_path):
    demo = Demo.load(FILE)
    np.savez(tmp_path / "a.npz", actions=demo.actions, rewards=demo.rewards)
    options = ["--game", "space_invaders", "--mode", 1, "--difficulty", 1]
    run("demo", "import", "a.npz", *options, cwd=tmp_path)
    assert Demo.load(tmp_path / "a-imported.demo").digest == demo.digest


def test_the_recorder_begins_in_the_mode_that_is_given():
    assert starting_demo(record.read_arguments(["game=pong", "difficulty=2"])).difficulty == 2
    with pytest.raises(UserError, match="the recording has mode=2"):
        starting_demo(record.read_arguments([f"from_demo={FILE}", "mode=2"]))
