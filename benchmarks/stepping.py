"""Frames per second of the bare emulator and of vector envs, on Montezuma with random actions."""

import multiprocessing
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from montezuma_backward.config import (
    ObservationConfig,
    PlayConfig,
    RewardConfig,
    TrainConfig,
)
from montezuma_backward.curriculum.factory import EnvFactory
from montezuma_backward.curriculum.replay_reset import ReplayResetEnv
from montezuma_backward.demos.demo import Demo
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.simulator import AtariSimulator
from montezuma_backward.envs.vector import VectorEnv

GAME = "montezuma_revenge"
ENVS, ACTIONS, STICKY = 64, 18, 0.25
VIEW = ObservationConfig()


def _frames_per_second(step: Callable[[np.ndarray], object], seconds: float) -> float:
    """`step` takes one action for each of `ENVS` steps."""
    random = np.random.default_rng(0)
    step(random.integers(ACTIONS, size=ENVS))
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < seconds:
        step(random.integers(ACTIONS, size=ENVS))
        calls += 1
    return calls * ENVS * VIEW.frame_skip / elapsed


def _bare_on_one_core(game: str, seconds: float) -> float:
    emulator = Emulator(game)
    ale, count = emulator.ale, len(emulator.action_set)

    def step(actions: np.ndarray) -> None:
        for action in (actions % count).repeat(VIEW.frame_skip).tolist():
            ale.act(emulator.action_set[action])
            if ale.game_over():  # ALE emulates nothing after it
                emulator.restore(emulator.power_on_state)

    return _frames_per_second(step, seconds)


def bare(seconds: float, cores: int, game: str = GAME) -> float:
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        return sum(pool.map(partial(_bare_on_one_core, game), [seconds] * cores, chunksize=1))


def ours(seconds: float, cores: int) -> float:
    cv2.setNumThreads(0)
    simulator = AtariSimulator(TrainConfig(game=GAME, play=PlayConfig(sticky=STICKY)))
    replay = simulator.replay(Demo.load("montezuma-first-room"))
    factory = EnvFactory(simulator, [replay], RewardConfig())
    with VectorEnv([factory] * ENVS, cores - 1) as envs:
        envs.reset(range(ENVS))
        return _frames_per_second(envs.step, seconds)


def _peer_options(cores: int) -> dict[str, float]:
    return {
        "num_envs": ENVS,
        "num_threads": cores,
        "img_height": VIEW.height,
        "img_width": VIEW.width,
        "repeat_action_probability": STICKY,
        "noop_max": 1,
        "use_fire_reset": False,
    }


def atari_vector_env(seconds: float, cores: int) -> float:
    from ale_py.vector_env import AtariVectorEnv

    envs = AtariVectorEnv(GAME, **_peer_options(cores))  # type: ignore[arg-type]
    envs.reset(seed=0)
    return _frames_per_second(envs.step, seconds)


def env_pool(seconds: float, cores: int) -> float:
    import envpool

    envs = envpool.make_gymnasium("MontezumaRevenge-v5", **_peer_options(cores))
    envs.reset()
    return _frames_per_second(envs.step, seconds)


def reset_costs(demo: Demo, frames: tuple[int, ...]) -> dict[str, float]:
    """Median seconds of a reset at each of `frames`, and of a step, taken in turn."""
    env = ReplayResetEnv(AtariSteps(demo.game, VIEW), demo)
    times: dict[str, list[float]] = {}
    for _ in range(500):
        for frame in frames:
            reset = partial(env.reset, options={"start_frame": frame})
            for name, call in ((str(frame), reset), ("step", partial(env.step, 0))):
                began = time.perf_counter()
                call()
                times.setdefault(name, []).append(time.perf_counter() - began)
    return {name: float(np.median(values)) for name, values in times.items()}
