"""Stable-Baselines3's PPO under the curriculum: python examples/sb3_ppo.py [STEPS]"""

import sys
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from montezuma_backward import Demo, ReplayResetEnv, ResetManager
from montezuma_backward.config import CurriculumConfig

demo = Demo.load("montezuma-first-room")
config = CurriculumConfig(window_frames=64, retreat_frames=16, min_episodes=16, allowed_lag=100)


def make_env() -> gym.Env[Any, Any]:
    env = ReplayResetEnv(gym.make("ALE/MontezumaRevenge-v5"), demo, config)
    return gym.wrappers.TransformReward(env, lambda reward: np.sign(float(reward)))


envs = DummyVecEnv([make_env] * 8)
manager = ResetManager(envs.get_attr("last_start")[0], config)


def move_the_start(learner: dict[str, Any], _: object) -> bool:
    point = manager.update(info["record"] for info in learner["infos"] if "record" in info)
    envs.env_method("set_wrapper_attr", "starting_point", point)
    return True


steps = int(float(sys.argv[1])) if sys.argv[1:] else 1_000_000
PPO("CnnPolicy", envs, n_steps=128, n_epochs=2, ent_coef=0.01, seed=0).learn(steps, move_the_start)
print(f"The starting point went from frame {manager.last_start} to {manager.starting_point}.")
