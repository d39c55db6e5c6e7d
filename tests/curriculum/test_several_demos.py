import numpy as np
import pytest
from support import Till

from montezuma_backward import ReplayResetEnv, ResetManager
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.envs.episodes import EpisodeRecord

CONFIG = CurriculumConfig(window_frames=4, allowed_lag=1, extra_frames_log=0, min_episodes=8)
DEMOS = [Till.demo("." * 20 + "+"), Till.demo("+" + "." * 50 + "+")]


def test_an_episode_is_judged_against_its_own_demo():
    env = ReplayResetEnv(Till(), DEMOS, CONFIG)
    records = []
    for demo in (0, 1):
        _, info = env.reset(options={"demo": demo, "start_frame": 19})
        assert (info["demo"], info["score"]) == (demo, demo)
        while "record" not in info:
            info = env.step(Till.WAIT)[4]
        records.append(info["record"])
    assert [(record.demo, record.end_frame) for record in records] == [(0, 22), (1, 53)]


def test_each_demo_has_its_own_starting_point():
    env = ReplayResetEnv(Till(), DEMOS, CONFIG)
    manager = ResetManager(env.last_starts, CONFIG, 1)
    env.reset(seed=0)
    for _ in range(1000):
        info = env.reset()[1]
        success = info["demo"] == 0 or info["frame"] >= 40
        manager.update([EpisodeRecord(info["frame"], 5, 0, success, "goal", info["demo"])])
        env.starts = manager.starts
    first, second = manager.starts
    assert first.starting_point == 0
    assert 38 <= second.starting_point == manager.starting_point <= 44


def test_demos_get_equal_frames_whatever_the_length_of_their_episodes():
    env = ReplayResetEnv(Till(), DEMOS, CONFIG)
    manager = ResetManager(env.last_starts, CONFIG, 1)
    manager.update(
        [EpisodeRecord(0, 10, 0, False, "goal", 0), EpisodeRecord(0, 40, 0, False, "goal", 1)]
    )
    env.starts = manager.starts
    env.reset(seed=0)
    assert np.mean([env.reset()[1]["demo"] for _ in range(2000)]) == pytest.approx(0.2, abs=0.03)
