"""What several test files share."""

import importlib
import io
import json
import os
import subprocess
import time
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

from montezuma_backward import Demo
from montezuma_backward.config import TrainConfig
from montezuma_backward.config.compose import split_arguments
from montezuma_backward.curriculum.factory import EnvFactory
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.launcher import python_command as python
from montezuma_backward.runtime.mpi import World

ROOT = Path(__file__).parent.parent
FIRST_ROOM = ROOT / "demos" / "montezuma-first-room.demo"
FIXTURES = ROOT / "tests" / "fixtures"
AGENT = ROOT / "agents" / "montezuma-first-room.pt"
KEYS = {"vector": {"envs_per_rank": 4, "workers": 0}, "device": "cpu"}  # TINY, from Python
TINY = ["vector.envs_per_rank=4", "vector.workers=0", "ppo.rollout_steps=16", "device=cpu"]


def published_demo(name):
    """A demo of openai/atari-reset, from the folder that ATARI_RESET_DEMOS names."""
    default = ROOT.parent / "shared" / "data" / "atari-reset"
    path = Path(os.environ.get("ATARI_RESET_DEMOS", default)) / f"{name}.demo"
    if not path.exists():
        pytest.skip(f"{name}.demo of openai/atari-reset is absent; set ATARI_RESET_DEMOS")
    return path


def command(name, *arguments, ranks=None):
    return [*python(ranks), "-m", f"montezuma_backward.{name}", *map(str, arguments)]


def finish(argv, succeeds=True, **options):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=600, check=False, **options)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done


def run(name, *arguments, ranks=None, cwd=".", **options):
    """What a command prints. It gets a process of its own for `ranks` or an `env`."""
    if ranks or options:
        return finish(command(name, *arguments, ranks=ranks), cwd=cwd, **options).stdout
    with chdir(cwd), redirect_stdout(io.StringIO()) as output:
        importlib.import_module(f"montezuma_backward.{name}").main([*map(str, arguments)], World())
    return output.getvalue()


def refusal(name, *arguments, ranks=None, cwd=".", **options):
    """The one line with which a command refuses."""
    if ranks or options:
        done = finish(command(name, *arguments, ranks=ranks), succeeds=False, cwd=cwd, **options)
        (line,) = done.stderr.splitlines()
        assert line.startswith("Error: ")
        return line
    with pytest.raises(UserError) as caught:
        run(name, *arguments, cwd=cwd)
    (line,) = str(caught.value).splitlines()
    return line


def read_arguments(arguments, files=None):
    from montezuma_backward.training.settings import train_config  # workers import this module

    return train_config(split_arguments(arguments), files)


def atari_factory(demo, **sections):
    simulator = simulator_for(TrainConfig(game=demo.game, **sections))
    return EnvFactory(simulator, [simulator.replay(demo)], simulator.config.reward)


def updates(folder):
    """So far, in a run that may be under way."""
    path = folder / "metrics.jsonl"
    return path.read_text().count("\n") if path.exists() else 0


@contextmanager
def background(argv, **options):
    """A process whose output `communicate` gives. Nothing that it starts outlives the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(argv, text=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            kill_with_children(process)


def kill_with_children(process):
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    process.kill()


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def eventually(condition):
    deadline = time.monotonic() + 240  # only a guard against a hang: tests share the cores
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def timeless(rows):
    return [row | {"seconds": None} for row in rows]


def latest(folder):
    import torch  # workers import this module, for its environments

    return torch.load(folder / "checkpoints" / "latest.pt", weights_only=True)


class Lock(gym.Env):
    """A combination lock: one wrong digit ends the episode, and only the last right one pays."""

    CODE = (2, 0, 3, 1, 1, 3, 0, 2, 2, 1, 0, 3)
    observation_space = gym.spaces.Box(0, 1, (len(CODE) + 1,), np.float32)
    action_space = gym.spaces.Discrete(4)

    @classmethod
    def demo(cls):
        return Demo("lock", cls.CODE, [0] * (len(cls.CODE) - 1) + [1])

    def observe(self):
        return np.eye(len(self.CODE) + 1, dtype=np.float32)[self.place]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.observe(), {}

    def step(self, action):
        right = action == self.CODE[self.place]
        self.place += int(right)
        opened = self.place == len(self.CODE)
        return self.observe(), float(opened), bool(opened or not right), False, {}

    def save_state(self):
        return self.place

    def restore_state(self, state):
        self.place = state


gym.register("Lock-v0", Lock)


class Till(gym.Env):
    """Each action does one thing to the score or the lives, so a test can script any episode."""

    WAIT, GAIN, LOSE, DIE, END = range(5)
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = gym.spaces.Discrete(5)

    @classmethod
    def actions(cls, script):
        return [".+-x!".index(letter) for letter in script]

    @classmethod
    def demo(cls, script):
        return Demo("till", cls.actions(script), [{"+": 1, "-": -1}.get(s, 0) for s in script])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.lives = 0, 9
        return np.float32([self.time, self.lives]), {"lives": self.lives}

    def step(self, action):
        self.time += 1
        self.lives -= int(action == self.DIE)
        reward = float(action == self.GAIN) - float(action == self.LOSE)
        observation = np.float32([self.time, self.lives])
        return observation, reward, bool(action == self.END), False, {"lives": self.lives}

    def save_state(self):
        return self.time, self.lives

    def restore_state(self, state):
        self.time, self.lives = state


class Slider(gym.Env):
    """A task with no methods for its state: push a puck to a target that the seed picks."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-2.0, 4.0, (2,), np.float32)

    @classmethod
    def demo(cls, seed):
        env = gym.make("Slider-v0")
        target = env.reset(seed=seed)[0][1]
        noise = np.random.default_rng(seed).uniform(-1, 1, 14)
        return Demo.from_env(env, [[target / 1.4, n] for n in noise], seed=seed)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.target = 0.0, (options or {}).get("target") or self.np_random.uniform(1, 3)
        return np.array([self.place, self.target]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place += 0.1 * float(action[0])
        success = abs(self.place - self.target) < 0.1
        return (
            np.array([self.place, self.target]),
            float(success),
            False,
            False,
            {"success": success},
        )


gym.register("Slider-v0", Slider, max_episode_steps=30)
