"""Stable-Baselines3's SAC under the curriculum: python examples/sb3_sac.py ENV DEMO MINUTES

DEMO is a demo or a list of trajectories. With door-v0_demos.pickle, ENV is
gymnasium_robotics:AdroitHandDoorSparse-v1. It ends by playing 100 unseen seeds, or as many as a
fourth argument says.
"""

import sys
import time
from typing import Any

import gymnasium as gym
from stable_baselines3 import SAC

from montezuma_backward import Demo, ReplayResetEnv, ResetManager
from montezuma_backward.config import CurriculumConfig

name, path, minutes, episodes = [*sys.argv[1:], "100"][:4]
demos = sorted(Demo.load_all(path, name), key=lambda demo: demo.frames)[:5]
config = CurriculumConfig(start_rule="frontier", forward=True, allowed_lag=25)
env = ReplayResetEnv(gym.make(name), demos, config)
manager = ResetManager(env.last_starts, config, frames_per_step=1)
deadline = time.monotonic() + 60 * float(minutes)


def move_the_starts(learner: dict[str, Any], _: object) -> bool:
    if records := [info["record"] for info in learner["infos"] if "record" in info]:
        manager.update(records)
        env.starts, env.own_starts = manager.starts, manager.own_starts
    return time.monotonic() < deadline


model = SAC("MlpPolicy", env, seed=0).learn(10**9, move_the_starts)
print(f"Steps: {model.num_timesteps}. Starting points: {manager.metrics()['starting_points']}.")

stock, successes = gym.make(name), 0
for seed in range(1000, 1000 + int(episodes)):
    observation, _ = stock.reset(seed=seed)
    success = over = False
    while not (success or over):
        action, _ = model.predict(observation, deterministic=True)
        observation, reward, terminated, truncated, info = stock.step(action)
        success = info.get("success", terminated and float(reward) > 0)
        over = terminated or truncated
    successes += bool(success)
print(f"Successes: {successes} of {episodes}.")
