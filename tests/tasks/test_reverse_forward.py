"""Back along the demos, and then out to the environment's own starts."""

import json
import re
import shutil
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FIXTURES,
    ROOT,
    Lock,
    Slider,
    finish,
    latest,
    metrics,
    read_arguments,
    refusal,
    run,
)

from montezuma_backward import Demo, ReplayResetEnv, ResetManager, api, load_agent
from montezuma_backward.algorithms.schedules import adapted_share
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.forward import ForwardCurriculum
from montezuma_backward.curriculum.frontier import FrontierStarts, frontier_weights
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.envs.tasks import seeds
from montezuma_backward.models.distribution import Gaussian
from montezuma_backward.models.mlp import RunningNorm

CONFIG = CurriculumConfig(start_rule="frontier", forward=True, allowed_lag=5)
SMALL = ["vector.workers=0", "ppo.rollout_steps=32", "imitation.first_batches=100"]


def record(start, success, seed=None):
    return EpisodeRecord(start, 10, 0.0, success, "goal", seed=seed)


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slider")
    for seed in range(3):
        Slider.demo(seed).save(folder / f"{seed}.demo")
    return folder


def test_frontier_weights_by_hand():
    weights = frontier_weights(np.array([0, 0, 0.5, 1]))
    assert weights == pytest.approx([0.25 * 1.03, 0.5 * 1.03, 1.5 * 0.53, 2 * 0.03])
    assert frontier_weights(np.zeros(3)) == pytest.approx(1.03 * np.array([0.25, 0.5, 1]))


@given(st.integers(0, 500), st.floats(0, 1), st.integers(0, 99))
def test_the_frontier_settles_where_the_agent_begins_to_succeed(last_start, share, seed):
    rule, frames = FrontierStarts(last_start, CONFIG, 1), np.arange(last_start + 1)
    random, limit = np.random.default_rng(seed), share * last_start
    for _ in range(20):
        starts = [rule.sample(frames, random) for _ in range(20)]
        rule.update([record(start, start >= limit) for start in starts])
    assert abs(rule.starting_point - limit) <= last_start / 16 + 2
    twin = FrontierStarts(last_start, CONFIG, 1)
    twin.load_state_dict(rule.state_dict())
    assert twin.sample(frames, np.random.default_rng(0)) == rule.sample(
        frames, np.random.default_rng(0)
    )


def test_seeds_that_are_sometimes_solved_are_favoured_and_only_new_ones_are_scored():
    forward, random = ForwardCurriculum(), np.random.default_rng(0)
    forward.success_rate = 0.5
    outcomes = [
        record(0, success, seed) for n in range(6) for seed, success in enumerate([0, n % 2, 1])
    ]
    assert [first.seed for first in forward.update(outcomes)] == [0, 1, 2]
    picks = [forward.starts(1).sample(random) for _ in range(2000)]
    assert picks.count(1) > 1.5 * max(picks.count(0), picks.count(2))
    assert sum(pick in seeds.TRAINING for pick in picks) == pytest.approx(1000, abs=100)
    assert forward.starts(0).share == 0


def test_starts_widen_only_after_the_backward_phase():
    env = ReplayResetEnv(gym.make("Slider-v0"), [Slider.demo(0), Slider.demo(1)], CONFIG)
    manager, records = ResetManager(env.last_starts, CONFIG, 1), []
    observation, _ = env.reset(seed=0)
    while len(records) < 600:
        observation, _, terminated, _, info = env.step(np.float32([observation[1] / 1.4, 0]))
        if "record" in info:
            assert terminated
            assert info["success"]
            records.append(info["record"])
            manager.update(records[-1:])
            env.starts, env.own_starts = manager.starts, manager.own_starts
            observation, _ = env.reset()
    own = [each.seed for each in records if each.seed is not None]
    assert all(each.seed is None for each in records[:8])
    assert len(set(own)) > 150
    assert all(seed in seeds.TRAINING for seed in own)
    assert manager.mastered


def test_the_logged_share_of_own_starts_is_that_of_the_episodes_played():
    manager = ResetManager(10, CONFIG, 1)
    manager.update([record(0, False, seed) for seed in (None, 5, 6, 7)])
    assert (manager.own_starts.share, manager.metrics()["own_start_share"]) == (0, 0.75)


def test_where_most_steps_pay_the_goal_does_not_end_an_episode():
    def dense():
        return gym.wrappers.TransformReward(gym.make("Slider-v0"), lambda reward: reward + 0.5)

    demo = Demo.from_env(dense(), Slider.demo(0).actions)
    env = ReplayResetEnv(dense(), demo, CONFIG)
    env.reset(options={"start_frame": demo.frames - 1})
    steps = [env.step(np.float32(demo.actions[-1])) for _ in range(7)]
    assert [step[2:4] for step in steps] == [(False, False)] * 6 + [(False, True)]
    assert steps[-1][4]["record"].success


def test_a_gaussian_samples_what_it_evaluates_and_plays_within_bounds():
    gaussian = Gaussian(np.array([[0, -np.inf], [1, np.inf]]))
    gaussian.fit(np.array([[0.5, 10], [0.5, 30]]))
    assert float(Gaussian(np.array([[-0.1], [0.1]])).playable(np.array([9.0]))[0]) <= 0.1
    logits = gaussian.completed(torch.tensor([[1.0, -1.0]])).detach()
    action = gaussian.sample(logits.numpy(), 2.0, np.array([[1.0, 0.0]]))
    assert action[0] == pytest.approx([1.3, -1])
    log_prob, _ = gaussian.evaluate(logits, torch.tensor([2.0]), torch.tensor(action))
    assert log_prob.item() == pytest.approx(-0.5 - np.log(2 * np.pi * 0.3**2), abs=1e-5)
    assert gaussian.playable(np.array([[1.0, -1], [99, 99]])).ravel() == pytest.approx(
        [0.6, 10, 1, 1010]
    )


def test_running_normalisation_covers_all_batches_and_spares_flags():
    norm, data = RunningNorm(2), torch.tensor([[10.0, 0], [20, 0], [30, 0], [40, 1]])
    for batch in data.split(3):
        norm.update(batch, np.asarray)
    assert norm(data)[-1].tolist() == pytest.approx([15 / 125**0.5, 0.75])


def test_the_step_size_follows_the_kl():
    shares = [adapted_share(0.5, kl, 0.01) for kl in (0, 0.01, 0.0144, 9)]
    assert shares == pytest.approx([0.75, 0.5, 0.5 / 1.2, 0.5 / 1.5])


def test_a_users_own_task_is_learned_with_default_settings_and_scored_on_unseen_seeds(
    demos, tmp_path
):
    result = api.train(
        env="Slider-v0", demo=demos, run_dir=tmp_path, total_frames=2e5, stop_when_mastered=True
    )
    assert (result.ending, result.config.preset) == ("mastered", "reverse_forward")
    scores = api.evaluate(checkpoint=tmp_path, episodes=30, out=tmp_path / "out", processes=1)
    assert scores.protocol == "stock"
    assert scores.success_rate == np.mean(scores.successes) > 0.85
    assert scores.successes == [score > 0 for score in scores.scores]
    agent = load_agent(tmp_path)
    env = agent.wrap(gym.make("Slider-v0"))
    agent.simulator.reset(env, 5)
    assert env.np_random_seed in seeds.EVALUATION
    assert env.action_space.contains(agent.act(env.reset(seed=0)[0]))
    assert agent.policy.encoder.norm.mean[1].item() == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("kind", ["feedforward", "gru"])
def test_the_ratio_is_1_before_any_update(demos, tmp_path, kind):
    keys = ["ppo.epochs=1", "ppo.minibatches=1", "total_frames=3000", f"policy.kind={kind}"]
    run("train", "env=Slider-v0", f"demo={demos}", f"run_dir={tmp_path}", *SMALL, *keys)
    assert max(row["approx_kl"] for row in metrics(tmp_path)) < 1e-6


def test_a_demo_that_fails_is_refused(tmp_path):
    Slider.demo(0).until_frame(3).save(tmp_path / "a.demo")
    assert "does not reach the goal" in refusal("train", "demo=a.demo", cwd=tmp_path)


def test_what_the_first_release_could_train_on_is_trained_as_it_was(tmp_path):
    for seed in (0, 1):
        Demo.from_env(Lock(), Lock.CODE, seed=seed).save(tmp_path / f"{seed}.demo")
    assert read_arguments(["env=Lock-v0", f"demo={tmp_path}"])[0].preset == "reverse_forward"
    config, _ = read_arguments(["env=Lock-v0", f"demo={tmp_path / '0.demo'}"])
    assert (config.preset, config.policy.encoder, config.imitation.enabled) == (
        "backward",
        "flat",
        False,
    )


def test_a_run_of_format_3_opens_and_resumes(tmp_path):
    folder = shutil.copytree(FIXTURES / "run-3", tmp_path / "run")
    before = latest(folder)["frames"]
    result = api.train(run_dir=folder, demo=folder / "demos", total_frames=before + 1)
    assert result.frames > before
    api.evaluate(
        checkpoint=folder,
        env=f"gymnasium:{result.config.env}",
        episodes=1,
        video=False,
        out=tmp_path,
    )
    assert load_agent(folder).act(np.zeros(2, np.float32)).shape == (1,)


@pytest.mark.slow
def test_ranks_search_and_train_together(tmp_path):
    keys = ["env=support:Slider-v0", f"run_dir={tmp_path}", *SMALL]
    run("solve", *keys, "total_frames=2e4", "stop_when_mastered=false", ranks=3, cwd=ROOT / "tests")
    rows = metrics(tmp_path)
    assert rows[0]["frames"] > 5000  # the search counts
    assert (rows[-1]["world_size"], rows[-1]["new_start_success"] > 0.2) == (3, True)
    assert "name it again" in refusal("solve", f"run_dir={tmp_path}")


@pytest.mark.slow
def test_mountain_car_is_solved_from_its_id(tmp_path):
    keys = ["env=MountainCarContinuous-v0", "total_frames=6e4", "processes=1", *SMALL]
    run("solve", *keys, f"run_dir={tmp_path}")
    run("evaluate", f"checkpoint={tmp_path}", "episodes=10", "processes=1", f"out={tmp_path}")
    assert json.loads((tmp_path / "results.json").read_text())["success_rate"] >= 0.9
    assert (tmp_path / "episode.mp4").exists()
    run("report", tmp_path, "--episodes", 1, cwd=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "It succeeds in" in page
    assert "data:video/mp4" in page


@pytest.mark.slow
def test_the_bundled_hand_opens_doors(tmp_path):
    pytest.importorskip("gymnasium_robotics")
    result = api.evaluate(
        checkpoint="adroit_door", episodes=5, video=False, processes=1, out=tmp_path
    )
    assert result.success_rate >= 0.8


@pytest.mark.slow
def test_stable_baselines3s_sac_trains_under_the_curriculum():
    pytest.importorskip("stable_baselines3")
    example = [sys.executable, ROOT / "examples" / "sb3_sac.py", "MountainCarContinuous-v0"]
    path = FIXTURES / "demo-2-continuous.demo"
    output = finish([*example, path, "0.05", "1"]).stdout
    assert re.search(r"Steps: [1-9]\d*\. Starting points: \[\d+\]\.\nSuccesses: [01] of 1", output)
