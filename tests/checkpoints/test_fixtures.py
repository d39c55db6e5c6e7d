"""Files of every released format. Add new ones; never write these again."""

import importlib
import shutil
import sys

import pytest
import torch
from support import FIXTURES, metrics, run

from montezuma_backward import Demo, ResetManager, api, load_agent
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import CurriculumConfig, EvaluateConfig
from montezuma_backward.evaluation.episodes import play_episode
from montezuma_backward.report import report


def test_a_demo_of_version_1_opens_whole():
    demo = Demo.load(FIXTURES / "demo-1.demo")
    assert (demo.game, demo.frames, demo.verify().score) == ("montezuma_revenge", 732, 400)
    assert "scripted" in demo.origin
    assert len(demo.lives) == 732
    assert demo.digest == "167097508e34514f80c6378e40233551dc9c6ab8eaa6d362bae97bcb80db0fc7"


def test_a_demo_of_version_1_with_a_wrapped_score_opens_with_its_digest(tmp_path):
    demo = Demo.load(FIXTURES / "demo-1-wrapped.demo")
    demo.verify().save(tmp_path / "again.demo")
    for opened in (demo, Demo.load(tmp_path / "again.demo")):
        assert opened.rewards[opened.rewards != 0].tolist() == [999_900, 100, 300]
        assert opened.digest == "cba731201e424c6e845a08a1502ac9b8d5022c9f48aa4c673097dd452e6a1e30"


def test_a_demo_of_version_2_opens_whole():
    demo = Demo.load(FIXTURES / "demo-2.demo")
    assert (demo.game, demo.mode, demo.difficulty, demo.frames) == ("space_invaders", 1, 1, 600)
    assert demo.verify().score == 75


@pytest.mark.parametrize("name", ["run-1", "guided-run-1", "all-parts-run-1", "run-2"])
def test_a_run_of_any_version_is_played_reported_and_resumed(tmp_path, name):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    stored, before = torch.load(folder / "checkpoints" / "latest.pt"), metrics(folder)
    opened = Checkpoint.load(folder / "checkpoints" / "latest.pt")
    weights = list(opened.policy().state_dict().values())
    torch.testing.assert_close(weights, list(stored["weights"].values()), rtol=0, atol=0)
    config = EvaluateConfig(checkpoint="", max_episode_frames=40)
    assert play_episode(load_agent(folder), config, 0).frames == 40
    report([folder], tmp_path / "report.html", 0)
    run("train", f"run_dir={folder}", f"total_frames={stored['frames'] + 1}")
    assert metrics(folder)[:-1] == before


@pytest.mark.parametrize(("version", "frames"), [(1, 1.2e4), (2, 3e4)])
def test_a_search_of_each_version_resumes(tmp_path, version, frames):
    shutil.copyfile(FIXTURES / f"search-{version}.npz", tmp_path / "a.demo.search")
    output = run("explore", "game=ms_pacman", "out=a.demo", f"total_frames={frames}", cwd=tmp_path)
    assert f"with {'auto' if version > 1 else 'screen'} cells" in output
    assert "Resuming" in output
    assert Demo.load(tmp_path / "a.demo").score > 0


@pytest.mark.parametrize(
    ("agent", "scores", "frames"),
    [
        ("montezuma-first-room", [400, 400], [688, 688]),
        (FIXTURES / "guided-agent-1.pt", [400, 400], [732, 736]),
    ],
)
def test_the_agents_of_version_1_play_the_episodes_that_they_did(tmp_path, agent, scores, frames):
    keys = {"episodes": 2, "stop_at_score": 400, "processes": 1, "video": False}
    result = api.evaluate(checkpoint=agent, max_episode_frames=3000, out=tmp_path, **keys)
    assert (result.scores, result.frames) == (scores, frames)


def test_a_managers_state_from_the_first_release_loads():
    state = torch.load(FIXTURES / "guided-run-1" / "checkpoints" / "latest.pt")["trainer"]
    (demo,) = state["curriculum"]["demos"]
    manager = ResetManager(16 * len(demo["counts"][0]) - 4, CurriculumConfig(start_rule="failures"))
    demo["totals"] = [8.0, 2.0]
    manager.load_state_dict(state["curriculum"])
    assert manager.success_rate == 0.25


@pytest.mark.parametrize(
    "path",
    [
        *("agent.Agent", "agent.load_agent", "checkpoint.Checkpoint", "run_folder.RunFolder"),
        *("distributed.World", "emulator.Emulator", "episodes.EpisodeRecord", "errors.UserError"),
        *("config.CurriculumConfig", "config.ObservationConfig", "config.PlayConfig"),
        *("config.TrialConfig", "envs.atari.AtariSteps", "envs.atari_replay.AtariReplay"),
        *("envs.vector.VectorEnv", "envs.replay_reset.ReplayResetEnv", "envs.replay.Restorable"),
        *("curriculum.manager.ResetManager", "demos.demo.Demo", "worker.WorkerError"),
    ],
)
def test_an_import_of_the_first_release_gives_todays_object(path):
    module, _, name = f"montezuma_backward.{path}".rpartition(".")
    found = getattr(importlib.import_module(module), name)
    assert found is getattr(sys.modules[found.__module__], found.__name__)
