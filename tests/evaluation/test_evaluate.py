import json
import subprocess
from dataclasses import replace

import av
import numpy as np
import pytest
from PIL import ImageGrab
from support import AGENT, KEYS, command, eventually, refusal, run

from montezuma_backward import Demo, api, load_agent
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import EvaluateConfig
from montezuma_backward.envs.atari import AtariSteps, simulator
from montezuma_backward.evaluation import agent as agent_module
from montezuma_backward.evaluation import episodes
from montezuma_backward.evaluation.episodes import episode_as_demo
from montezuma_backward.evaluation.results import mean_interval


def test_the_interval_is_students():
    # The mean is 200, its standard error 100, and t(0.975, 3) = 3.182.
    assert mean_interval([100, 100, 100, 500]) == pytest.approx([-118.2, 518.2], abs=0.1)
    assert mean_interval([400]) is None


@pytest.mark.slow
def test_results_do_not_depend_on_ranks_or_processes_and_name_a_changed_protocol(tmp_path):
    common = (f"checkpoint={AGENT}", "episodes=3", "stop_at_score=400", "max_episode_frames=3000")
    output = run("evaluate", *common, f"out={tmp_path / 'a {b}'}", "processes=2")
    run("evaluate", *common, f"out={tmp_path / 'b'}", "video=false", ranks=2)
    first, second = (
        json.loads((tmp_path / n / "results.json").read_text()) for n in ("a {b}", "b")
    )
    assert first == second
    assert first["protocol"] == "sticky"
    assert len(first["scores"]) == 3
    assert first["ci95"][0] <= first["mean"] == sum(first["scores"]) / 3 <= first["ci95"][1]
    assert "sticky with max_episode_frames=3000 stop_at_score=400" in output
    with av.open(tmp_path / "a {b}" / "episode.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == -(-first["frames"][0] // 4)


@pytest.mark.parametrize(
    ("protocol", "sticky", "waits", "replaces"),
    [
        ("sticky", 0.25, False, False),
        ("noops", 0, True, False),
        ("epsilon", 0, False, True),
        ("deterministic", 0, False, False),
    ],
)
def test_each_protocol_adds_its_own_noise_only(monkeypatch, protocol, sticky, waits, replaces):
    agent, played, make = load_agent(AGENT), [], simulator.make_stock_env

    def watched(*arguments):
        env = make(*arguments)
        assert env.ale.getFloat("repeat_action_probability") == sticky
        step = env.step
        env.step = lambda action: played.append(action) or step(action)
        return env

    monkeypatch.setattr(simulator, "make_stock_env", watched)
    agent.act = lambda observation, greedy: 1
    config = EvaluateConfig(checkpoint="", protocol=protocol, max_episode_frames=2400)
    episode = episodes.play_episode(agent, config, 0, None)
    assert episode.frames == len(played)
    assert (played[0] == 0) == waits
    assert played.index(1) <= 30
    assert (set(played[30:]) != {1}) == replaces


def test_all_lives_are_played_unless_one_is_asked_for():
    agent = load_agent(AGENT)
    agent.act = lambda observation, greedy: 3  # off the ledge
    whole, one = (
        episodes.play_episode(agent, EvaluateConfig(checkpoint="", end_on_life_loss=one), 0, None)
        for one in (False, True)
    )
    assert (whole.ending, one.ending) == ("game_over", "life_lost")
    assert whole.frames > 5 * one.frames


def test_an_episode_stalls_only_so_long_after_its_last_reward():
    def played(**limits):
        config = EvaluateConfig(checkpoint="", protocol="deterministic", **limits)
        return episodes.play_episode(load_agent(AGENT), config, 0, None)

    key = played(stop_at_score=100)
    door = played(stop_at_score=400)
    early = played(max_frames_without_reward=key.frames - 4)
    assert (early.score, early.frames, early.ending) == (0, key.frames - 4, "stalled")
    patience = max(key.frames, door.frames - key.frames)
    late = played(max_frames_without_reward=patience, max_episode_frames=10**10)
    assert (late.score, late.frames, late.ending) == (400, door.frames + patience, "stalled")


def test_the_deterministic_protocol_repeats_itself(short_run):
    agent = load_agent(short_run)
    config = EvaluateConfig(checkpoint="", protocol="deterministic", max_episode_frames=800)
    assert len({episodes.play_episode(agent, config, number, None)[1:] for number in range(3)}) == 1


@pytest.mark.slow
def test_mistakes_are_refused(tmp_path):
    assert "checkpoint=" in refusal("evaluate", cwd=tmp_path)
    assert "'sticky', 'noops'" in refusal("evaluate", f"checkpoint={AGENT}", "protocol=x", ranks=2)


@pytest.mark.slow
def test_checkpoints_and_protocols_are_compared_in_one_table(short_run, tmp_path):
    both = (f"checkpoint=[{AGENT},{short_run}]", "protocol=[sticky,deterministic]")
    run(
        "evaluate", *both, "episodes=2", "max_episode_frames=1200", "processes=1", f"out={tmp_path}"
    )
    rows = (tmp_path / "comparison.md").read_text().splitlines()[2:]
    names = ("1-sticky", "2-deterministic", "3-sticky", "4-deterministic")
    for row, name in zip(rows, names, strict=True):
        results = json.loads((tmp_path / name / "results.json").read_text())
        agent, protocol, _, mean, demo, _ = (cell.strip() for cell in row.strip("|").split("|"))
        assert agent in results["checkpoint"]
        assert protocol.startswith(results["protocol"])
        assert (float(mean.split()[0]), demo) == (results["mean"], "400")


@pytest.mark.parametrize("protocol", list(episodes.PROTOCOLS))
def test_an_episode_becomes_a_demo_with_its_score(protocol):
    agent = load_agent(AGENT)
    config = EvaluateConfig(checkpoint="", protocol=protocol, max_episode_frames=1200)
    score = episodes.play_episode(agent, config, 1).score
    assert episode_as_demo(agent, config, 1).verify().score == score > 0


@pytest.mark.slow
def test_play_is_shown_in_a_window_and_a_saved_demo_replaces_none(desktop, tmp_path):
    (tmp_path / "episode-1.demo").write_text("mine")
    options = ("window=true", "episodes=1", "stop_at_score=400", "save_demo=best", "video=false")
    argv = command("evaluate", f"checkpoint={AGENT}", *options, f"out={tmp_path}")
    with subprocess.Popen(argv, env=desktop, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: np.asarray(ImageGrab.grab(xdisplay=desktop["DISPLAY"])).any())
        for keys in (["mousemove", "600", "350"], ["key", "Escape"]):
            subprocess.run(["xdotool", *keys], env=desktop, check=True)
    assert process.returncode == 0
    assert (tmp_path / "episode-1.demo").read_text() == "mine"
    assert Demo.load(tmp_path / "episode-1-2.demo").verify().score == 400


@pytest.mark.parametrize("rounding", [agent_module._ROUNDING, np.inf])
def test_episodes_played_side_by_side_are_those_played_alone(monkeypatch, rounding):
    monkeypatch.setattr(agent_module, "_ROUNDING", rounding)
    agent = load_agent(AGENT)
    config = EvaluateConfig(checkpoint="", stop_at_score=100, max_episode_frames=600)
    batch, played = episodes.EpisodeBatch(agent, config, None), []
    for numbers in ([0, 1], [2]):  # the last takes over an environment
        played += batch.play(numbers)
        while len(played) <= numbers[-1]:
            played += batch.play([])
    assert sorted(played) == [episodes.play_episode(agent, config, number) for number in range(3)]
    assert len({episode.frames for episode in played}) > 1


def test_an_agent_sees_floats_as_it_sees_bytes():
    checkpoint, played = Checkpoint.load(AGENT), []
    for floats in (False, True):
        settings = checkpoint.config.replaced({"observation.scale_to_float": floats})
        agent = agent_module.Agent(replace(checkpoint, config=settings))
        played.append(
            episodes.play_episode(agent, EvaluateConfig(checkpoint="", stop_at_score=100), 0)
        )
    assert played[0] == played[1]


def test_an_agent_that_sees_colour_is_shown_the_screen(tmp_path):
    api.train(**KEYS, observation={"grey": False}, total_frames=1, run_dir=tmp_path)
    agent, seen = load_agent(tmp_path), []
    agent.act = lambda observation, greedy: seen.append(observation) or 0
    episodes.play_episode(agent, EvaluateConfig(checkpoint="", max_episode_frames=8), 0)
    assert (seen[0] == AtariSteps("montezuma", agent.config.observation).reset()[0]).all()
