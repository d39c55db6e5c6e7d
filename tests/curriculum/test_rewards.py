import pytest
from support import Till

from montezuma_backward import Demo, ReplayResetEnv
from montezuma_backward.config import CurriculumConfig, RewardConfig
from montezuma_backward.curriculum.factory import LearningReward, scaled_to_demos


@pytest.mark.parametrize(
    ("script", "expected"),
    [("+x", [0.5, -2]), ("-", [-2.5]), ("++!", [0.5, 0.5, 0]), ("++.", [0.5, 0.5, 0])],
)
def test_only_an_episode_that_fails_pays_the_penalty(script, expected):
    env = ReplayResetEnv(Till(), Till.demo("..+..+"), CurriculumConfig(extra_frames_log=0))
    env = LearningReward(env, RewardConfig(scale=0.5, failure=2))
    env.reset(options={"start_frame": 0})
    assert [env.step(action)[1] for action in Till.actions(script)] == expected


@pytest.mark.parametrize(("script", "last"), [("+x", -2), ("-", -6), ("++!", 0)])
def test_falling_behind_costs_more_than_a_lost_life(script, last):
    env = ReplayResetEnv(Till(), Till.demo("..+..+"), CurriculumConfig(extra_frames_log=0))
    env = LearningReward(env, RewardConfig(failure=2, stall=3))
    env.reset(options={"start_frame": 0})
    assert [env.step(action)[1] for action in Till.actions(script)][-1] == last


def test_rewards_are_scaled_to_the_demos_mean_return():
    class Replay:
        frames_per_step = 2
        demo = Demo("till", [0] * 6, [0, 0, 0, 0, 5, 3])

    # The returns of the three steps are 2, 4 and 8; clipped, an eighth of that.
    for clip, mean in ((False, 14 / 3), (True, 14 / 24)):
        config = RewardConfig(clip=clip, demo_value=10)
        assert scaled_to_demos(config, [Replay], 0.5).scale == pytest.approx(10 / mean)
    assert scaled_to_demos(RewardConfig(scale=3), [Replay], 0.5).scale == 3


def test_a_bonus_in_many_parts_counts_little_more_than_one_reward():
    env = ReplayResetEnv(Till(), Till.demo("+" * 9), CurriculumConfig())
    env = LearningReward(env, RewardConfig(), burst_steps=4)
    for _ in range(2):
        env.reset(options={"start_frame": 0})
        rewards = [env.step(action)[1] for action in Till.actions("++.+....+")]
        assert rewards == [1, 0.25, 0, 0.5, 0, 0, 0, 0, 1]
