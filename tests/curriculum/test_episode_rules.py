"""How an episode is ended and judged. Scripts: . wait, + gain, - lose, x die, ! end."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Till, published_demo

from montezuma_backward import Demo, ReplayResetEnv
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.episodes import EpisodeRecord
from montezuma_backward.errors import UserError


def make(demo, inner=None, **config):
    settings = {"allowed_lag": 2, "extra_frames_log": 0} | config
    return ReplayResetEnv(inner or Till(), Till.demo(demo), CurriculumConfig(**settings))


def play(env, script, start=0):
    env.reset(options={"start_frame": start})
    for action in Till.actions(script + "." * 2000):
        _, _, terminated, truncated, info = env.step(action)
        if terminated or truncated:
            assert truncated == (info["record"].reason in ("goal", "time_limit")) != terminated
            return info["record"]
    raise AssertionError("the episode never ended")


@pytest.mark.parametrize(
    ("demo", "script", "config", "expected"),
    [
        ("..+..+", "..+..+", {}, (7, 2, True, "goal")),
        ("..+..+", "++", {}, (3, 2, True, "goal")),
        ("..+..+", "....+..+", {}, (9, 2, True, "goal")),
        ("..+..+", "", {}, (5, 0, False, "fell_behind")),
        ("..+..+", "+", {}, (8, 1, False, "fell_behind")),
        ("..+..+", "", {"allowed_deficit": 1}, (8, 0, False, "fell_behind")),
        ("..+..+", "+", {"allowed_deficit": 5}, (8, 1, False, "fell_behind")),
        ("..+..+", "-++", {"allowed_deficit": 1}, (4, 1, True, "goal")),
        ("..+..+", "-", {}, (1, -1, False, "fell_behind")),
        ("..+..+", "!", {}, (1, 0, False, "game_over")),
        ("..+..+", "++!", {}, (3, 2, True, "game_over")),
        ("..+..+", ".x", {}, (2, 0, False, "life_lost")),
        ("..+..+", ".x++", {"end_on_life_loss": False}, (5, 2, True, "goal")),
        ("..+", "." * 50 + "+", {"enabled": False}, (52, 1, True, "goal")),
        # A life may go where the demo's goes, but not elsewhere and not twice.
        ("....x.....+", "...x+", {}, (6, 1, True, "goal")),
        ("....x.....+", "x", {}, (1, 0, False, "life_lost")),
        ("....x.....+", "........x", {}, (9, 0, False, "life_lost")),
        ("....x.....+", "...xx", {}, (5, 0, False, "life_lost")),
        # The demo's penalty may come a little early.
        ("+....-....+", "+..-+", {}, (6, 1, True, "goal")),
    ],
)
def test_how_an_episode_ends(demo, script, config, expected):
    assert play(make(demo, **config), script) == EpisodeRecord(0, *expected)


def test_a_time_limit_truncates():
    env = make("." * 9 + "+", gym.wrappers.TimeLimit(Till(), 3))
    assert play(env, "", start=2) == EpisodeRecord(2, 3, 0, False, "time_limit")


demos = st.text(".+-x", min_size=1, max_size=40).filter(lambda script: "+" in script)


@given(demos, st.integers(0, 5), st.data())
def test_fault_5_the_demos_own_play_always_succeeds(demo, lag, data):
    env = make(demo, allowed_lag=lag)
    start = data.draw(st.integers(0, env.last_start))
    assert play(env, demo[start:], start).success


@given(demos, st.data())
def test_fault_5_doing_nothing_never_succeeds(demo, data):
    env = make(demo, allowed_deficit=data.draw(st.integers(0, 3)))
    record = play(env, "", data.draw(st.integers(0, env.last_start)))
    assert (record.success, record.reason) == (False, "fell_behind")


def test_fault_5_no_start_lies_after_the_last_reward():
    env = make("..+.......")
    assert max(env.reset()[1]["frame"] for _ in range(200)) == 2
    with pytest.raises(UserError, match="before the demo's last reward"):
        env.reset(options={"start_frame": 3})


@pytest.mark.slow
def test_fault_5_a_lead_in_pong_is_not_yet_a_success():
    demo = Demo.load(published_demo("Pong"))
    env = ReplayResetEnv(AtariSteps("pong"), demo)
    _, info = env.reset(seed=0, options={"start_frame": 14_100})
    assert info["score"] >= demo.score
    while "record" not in info:
        info = env.step(0)[4]
    assert not info["record"].success


def test_a_demo_without_reward_is_refused():
    with pytest.raises(UserError, match="never gains a reward"):
        make("..-..")


def test_play_goes_on_for_a_log_uniform_time_after_a_success():
    env = make("+", extra_frames_log=7)
    env.reset(seed=0)
    extra = np.array([play(env, "+").frames - 1 for _ in range(300)])
    assert 1 <= extra.min() < extra.max() <= np.exp(7)
    assert np.quantile(np.log(extra), [0.25, 0.5, 0.75]) == pytest.approx(
        [1.75, 3.5, 5.25], abs=0.5
    )


def test_logits_are_halved_only_just_after_the_starting_point():
    env = make("." * 50 + "+", explore_frames=3)
    env.starting_point = 20

    def scales(start):
        infos = [env.reset(options={"start_frame": start})[1], *(env.step(0)[4] for _ in range(3))]
        return [info["logit_scale"] for info in infos]

    assert scales(15) == scales(20) == [0.5, 0.5, 0.5, 1]
    assert scales(22) == [0.5, 1, 1, 1]
    assert scales(30) == [1, 1, 1, 1]


@pytest.mark.parametrize(("deficit", "success"), [(0.4, False), (0.5, True)])
def test_a_deficit_excuses_a_smaller_reward(deficit, success):
    scale = [1]
    till = gym.wrappers.TransformReward(Till(), lambda reward: reward * scale[0])
    env = ReplayResetEnv(till, Till.demo(".+"), CurriculumConfig(allowed_deficit=deficit))
    scale[0] = 0.5
    env.reset(options={"start_frame": 0})
    record = env.step(Till.GAIN)[4].get("record") or env.step(Till.END)[4]["record"]
    assert record.success == success
