"""The curriculum with another learner, and with another environment."""

import json
import pickle
import re
import sys

import gymnasium as gym
import pytest
from support import ROOT, TINY, Lock, finish, metrics, read_arguments, refusal, run

from montezuma_backward import Demo, ReplayResetEnv, load_agent
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.runner import train

LOCK = "support:Lock-v0"


@pytest.mark.slow
def test_stable_baselines3_moves_the_starting_point():
    pytest.importorskip("stable_baselines3")
    output = finish([sys.executable, ROOT / "examples" / "sb3_ppo.py", "2048"]).stdout
    first, last = map(int, re.findall(r"\d+", output))
    assert last < first


@pytest.mark.slow
def test_minigrid_trains_from_a_config_folder_and_is_imported_only_if_named(tmp_path):
    pytest.importorskip("minigrid")
    own = ("--config-dir", "examples/configs", "game=six_rooms", "vector.workers=1")
    run("train", *own, "total_frames=6000", f"run_dir={tmp_path}", cwd=ROOT)
    assert min(row["starting_point"] for row in metrics(tmp_path)) < 45
    assert "name it again" in refusal("evaluate", f"checkpoint={tmp_path}")
    with pytest.raises(UserError, match="name it again"):
        read_arguments([f"run_dir={tmp_path}"])


@pytest.mark.slow
def test_an_environment_named_on_the_command_line_is_learned(tmp_path):
    Demo.from_env(Lock(), Lock.CODE).save(tmp_path / "lock.demo")
    arguments = [f"env={LOCK}", f"demo={tmp_path}", f"run_dir={tmp_path / 'run'}", "play.sticky=0"]
    arguments += ["vector.workers=0", "curriculum.window_frames=2", "stop_when_mastered=true"]
    train(*read_arguments([*arguments, "total_frames=1"]), World())
    assert train(*read_arguments([*arguments, "total_frames=1e5"]), World()).ending == "mastered"
    scoring = (f"checkpoint={tmp_path / 'run'}", f"env={LOCK}", "protocol=deterministic")
    run("evaluate", *scoring, "episodes=1", f"out={tmp_path}", cwd=ROOT / "tests")
    assert json.loads((tmp_path / "results.json").read_text())["scores"] == [1]
    agent = load_agent(tmp_path / "run")
    assert agent.act(agent.wrap(Lock()).reset()[0], greedy=True) == Lock.CODE[0]
    run("report", tmp_path / "run", cwd=tmp_path)
    assert "runs no code" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("env=absent:X-v0", "No module named 'absent'"),
        ("env=CartPole-v1", "actions outside"),
        ("env=Pendulum-v1", "actions outside"),
        (f"env={LOCK} preset=guided", "is for Atari games"),
        ("game=pong", "Give that as env="),
    ],
)
def test_an_environment_that_does_not_fit_is_refused(tmp_path, arguments, message):
    Lock.demo().save(tmp_path / "lock.demo")
    with pytest.raises(UserError, match=message):
        train(*read_arguments([*TINY, f"demo={tmp_path}", *arguments.split()]), World())


def test_a_state_that_holds_the_random_generator_does_not_make_episodes_alike():
    class Whole(Lock):
        def save_state(self):
            return pickle.dumps(vars(self))

        def restore_state(self, state):
            vars(self).update(pickle.loads(state))

    env = ReplayResetEnv(gym.Wrapper(Whole()), Lock.demo())
    env.reset(seed=0)
    assert len({env.reset()[1]["frame"] for _ in range(50)}) > 1


def test_observations_may_be_dicts():
    space = gym.spaces.Dict(place=gym.spaces.Discrete(13))
    lock = gym.wrappers.TransformObservation(Lock(), lambda x: {"place": x.argmax()}, space)
    env = ReplayResetEnv(lock, Lock.demo())
    assert env.reset(options={"start_frame": 2})[0] == {"place": 2}
    assert env.warmup_observations().tolist() == [{"place": 0}, {"place": 1}]
