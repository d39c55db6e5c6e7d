"""`api.train`, `api.evaluate` and `api.explore`."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import hydra
import numpy as np
import pytest
import torch
from support import FIRST_ROOM, KEYS, finish, latest, metrics, python, read_arguments, timeless

from montezuma_backward import Demo, api, load_agent
from montezuma_backward.config import PPOConfig
from montezuma_backward.training.settings import train_config

SHORT = {"episodes": 2, "max_episode_frames": 200, "processes": 1, "video": False}


def test_python_values_are_the_commands_keys():
    fields = [{"name": "a, b", "address": 3}]
    given, _ = train_config(
        {
            "game": "pong",
            "demo": [FIRST_ROOM, "pong"],
            "total_frames": 1e6,
            "seed": np.int64(3),
            "video_every": None,
            "ppo": PPOConfig(clip=0.1),
            "ppo.learning_rate": 3e-5,
            "tracking": {"fields": fields, "enabled": True},
            "policy": {"steps_back": (1,)},
        }
    )
    typed = "game=pong total_frames=1e6 seed=3 video_every=null ppo.clip=0.1 ppo.learning_rate=3e-5"
    typed = [*typed.split(), "tracking.enabled=true", "policy.steps_back=[1]"]
    typed += [f"demo=[{FIRST_ROOM},pong]", "tracking.fields=[{name:'a, b',address:3}]"]
    assert given == read_arguments(typed)[0]


def test_it_works_inside_a_program_that_uses_hydra_and_takes_none_for_no_limit():
    with hydra.initialize(None, version_base=None):
        config, _ = train_config({"preset": "guided", "max_minutes": None})
        assert hydra.compose(overrides=["+own=1"]).own == 1
    assert config.total_frames == 10_000_000


def test_train_does_what_the_command_does_in_any_thread(short_run, tmp_path):
    rows = []
    with ThreadPoolExecutor(1) as thread:
        keys = {"run_dir": tmp_path, "total_frames": 2e3, "callbacks": [rows.append]}
        result = thread.submit(api.train, **KEYS, **keys).result()
    assert (result.ending, result.frames, result.run_dir) == ("budget", 2048, tmp_path)
    assert rows == result.metrics
    assert timeless(rows) == timeless(metrics(short_run))
    weights = load_agent(result.run_dir).policy.state_dict()
    torch.testing.assert_close(dict(weights), latest(short_run)["weights"], atol=0, rtol=0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ppo": {"clipp": 1}}, "Did you mean ppo.clip"),
        ({"ppo": {"clip": object()}}, "ppo.clip"),
        ({"callbacks": print}, "a list of functions"),
        ({"demo": Demo("pong", [0], [1])}, "Save it first"),
        ({"demo": "montezuma-levl-1"}, "montezuma-level-1"),
    ],
)
def test_mistakes_are_raised(tmp_path, keys, message):
    with pytest.raises(api.UserError, match=message):
        api.train(run_dir=tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()


def at_update_2(action):
    return [lambda row: row["update"] == 2 and action()]


def test_a_callback_can_stop_a_run(tmp_path):
    def stop():
        raise api.Stop

    result = api.train(**KEYS, run_dir=tmp_path, callbacks=at_update_2(stop))
    assert (result.ending, latest(tmp_path)["frames"]) == ("callback", 512)


@pytest.mark.parametrize(
    ("action", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: os.kill(os.getpid(), 2), KeyboardInterrupt)],
)
def test_an_error_or_ctrl_c_is_raised_once_the_run_is_saved(tmp_path, action, error):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(error):
        api.train(**KEYS, run_dir=tmp_path, callbacks=at_update_2(action))
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert latest(tmp_path)["frames"] == 512
    assert api.train(run_dir=tmp_path, total_frames=600).frames == 768


def test_evaluate_returns_its_results_file(tmp_path):
    rows = []
    keys = {"out": tmp_path, "callbacks": [rows.append]}
    result = api.evaluate(checkpoint="montezuma-first-room", **SHORT, **keys)
    assert result == json.loads((result.out / "results.json").read_text())
    assert sorted((row["number"], row["frames"]) for row in rows) == [(0, 200), (1, 200)]
    assert result.mean == result["mean"] == 0


def test_explore_returns_its_demos(tmp_path):
    def stop_once_it_scores(row):
        if row["best_score"]:
            raise api.Stop

    keys = {"search": {"rollout_frames": 100}, "processes": 1, "callbacks": [stop_once_it_scores]}
    result = api.explore(game="ms_pacman", out=tmp_path / "a.demo", **keys)
    assert result.ending == "callback"
    assert Demo.load(tmp_path / "a.demo").score == result.demos[tmp_path / "a.demo"].score > 0


def test_a_file_of_the_users_wins_over_a_bundled_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Demo.load("montezuma-level-1").score == 17_500
    assert read_arguments(["demo=pong"])[0].game == "pong"
    Demo.load(FIRST_ROOM).save("pong")
    assert Demo.load("pong").game == read_arguments(["demo=pong"])[0].game == "montezuma_revenge"
    with pytest.raises(api.UserError, match="no such file"):
        Demo.load("pitfall.demo")


SCRIPT = """
import sys
from montezuma_backward import api
from montezuma_backward.runtime.mpi import World
rank, rows = World.join().rank, []
keys = dict(run_dir="run", vector={"envs_per_rank": 2, "workers": 0}, device="cpu")
"""


@pytest.mark.slow
def test_a_script_with_no_main_guard_works_under_mpirun(tmp_path):
    (tmp_path / "script.py").write_text(
        SCRIPT
        + """
try:
    api.train(seed=-1)
except api.UserError:
    rows.append("refused")
try:
    api.train(callbacks=[lambda row: 1 / 0], **keys)
except (ZeroDivisionError, api.UserError) as error:
    rows.append(type(error).__name__)
trained = api.train(total_frames=600, callbacks=[lambda row: rows.append(row["update"])], **keys)
scored = api.evaluate(checkpoint=trained.run_dir, episodes=4, max_episode_frames=40, processes=2)
found = api.explore(game="ms_pacman", total_frames=1e4, processes=1)
facts = World.join().gather([rows, trained.frames, scored.frames, len(found.demos)])
if rank == 0:
    print(facts)
"""
    )
    output = finish([*python(2), "script.py"], cwd=tmp_path).stdout
    shared = [768, [40] * 4, 1]
    expected = [
        [["refused", "ZeroDivisionError", 2, 3], *shared],
        [["refused", "AgreedError"], *shared],
    ]
    assert output.splitlines()[-1] == str(expected)


@pytest.mark.slow
def test_a_fault_on_one_rank_ends_the_script_on_all(tmp_path):
    code = """
from montezuma_backward import ResetManager
if rank:
    ResetManager.update = lambda *_: 1 / 0
api.train(**keys)
"""
    done = finish([*python(2), "-c", SCRIPT + code], succeeds=False, cwd=tmp_path)
    assert "ZeroDivisionError" in done.stderr


@pytest.mark.slow
def test_classes_from_a_notebook_train_in_workers(tmp_path, monkeypatch):
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    cell = """
from montezuma_backward import StartRule, api, load_agent

class Late(StartRule):
    def update(self, records):
        pass

    def sample(self, frames, random):
        return frames[-1]

keys = {"vector": {"envs_per_rank": 2, "workers": 1}, "curriculum": {"start_rule": Late}}
api.train(run_dir="run", total_frames=200, **keys)
result = api.train(run_dir="run", total_frames=2000)
scored = api.evaluate(checkpoint=result.run_dir, episodes=2, max_episode_frames=40, processes=2)
starts = result.metrics[-1]["places"][0]["starts"]
(sum(starts) == max(starts) > 0, scored.frames, load_agent(result.run_dir).game)
"""
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    nbclient.execute(notebook)
    shown = notebook.cells[0].outputs[-1].data["text/plain"]
    assert shown == "(True, [40, 40], 'montezuma_revenge')"
