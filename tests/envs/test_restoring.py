"""A restored game plays on as the straight one does, or is refused."""

import copy
import pickle
import sys

import gymnasium as gym
import numpy as np
import pytest
from support import ROOT, Lock, finish, read_arguments, refusal

from montezuma_backward import Demo, ReplayResetEnv, ResetManager
from montezuma_backward.config import ObservationConfig
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.atari.restoring import check_restores, random_actions, restores_exactly
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.errors import UserError


@pytest.mark.parametrize("game", ["qbert", "tetris"])
def test_the_first_restore_into_a_fresh_console_is_exact(game):
    straight, other, random = Emulator(game), Emulator(game), np.random.default_rng(0)
    for _ in range(2):
        straight.hold(1, 50)
        assert restores_exactly(straight, other, random_actions(straight, 200, random))
        other.restore(other.power_on_state)


def test_a_game_that_ale_saves_wrongly_is_refused_with_the_cause(tmp_path):
    Demo.from_actions("miniature_golf", [1] * 40).save(tmp_path / "a.demo")
    for command, key in (("explore", "from_demo=a.demo"), ("train", "demo=a.demo")):
        assert "saves the state of miniature_golf wrongly" in refusal(command, key, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["a.demo"]


def test_a_console_whose_restores_go_wrong_is_refused_each_time(monkeypatch):
    demo, restore = Demo.from_actions("pong", [2] * 200), Emulator.restore

    def slips(emulator, state):
        restore(emulator, state)
        emulator.act(2)

    monkeypatch.setattr(Emulator, "restore", slips)
    with pytest.raises(UserError, match="does not restore pong exactly"):
        check_restores(Emulator("pong"))
    states = iter([restore, slips] * 100)
    monkeypatch.setattr(Emulator, "restore", lambda *arguments: next(states)(*arguments))
    for _ in range(2):  # a refused replay is not kept as a good one
        with pytest.raises(UserError, match="does not restore pong exactly"):
            AtariReplay(demo, ObservationConfig())


def test_the_script_lists_the_exceptions():
    script = ROOT / "scripts" / "check_restores.py"
    lines = finish([sys.executable, script, "pong", "miniature_golf", "--frames", "800"]).stdout
    assert lines.startswith("miniature_golf: ")
    assert "1 of 2 games" in lines


class Forgetful(Lock):
    def restore_state(self, state):
        self.place = min(state, 3)


class Aliased(Lock):
    """It plays on in the very list that it was given."""

    place = property(lambda self: self.box[0], lambda self, place: self.box.__setitem__(0, place))

    def reset(self, **options):
        self.box = [0]
        return super().reset(**options)

    def save_state(self):
        return list(self.box)

    def restore_state(self, state):
        self.box = state


class Seeded(Lock):
    """The seed picks the code, and each step's reward has noise."""

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.CODE = tuple(self.np_random.integers(4, size=12).tolist())
        return result

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self.np_random.uniform(1, 2), *rest

    def save_state(self):
        return self.place, self.CODE

    def restore_state(self, state):
        self.place, self.CODE = state


class Noisy(Lock):
    def observe(self):
        return super().observe() * np.float32(np.random.default_rng().random())


gym.register("Seeded-v0", Seeded)


@pytest.mark.parametrize("kind", [Forgetful, Aliased])
def test_a_restore_that_loses_part_of_the_state_is_refused(kind):
    with pytest.raises(UserError, match="restore_state does not bring back"):
        ReplayResetEnv(kind(), Lock.demo())


@pytest.mark.parametrize("env", [Noisy(), gym.wrappers.FrameStackObservation(Lock(), 3)])
def test_noise_and_a_wrappers_memory_are_no_fault_of_a_restore(env):
    env = ReplayResetEnv(env, Lock.demo())
    env.reset(options={"start_frame": 11})
    assert env.step(Lock.CODE[11])[1] == 1


def test_a_demo_keeps_its_seed_for_training_and_evaluation(tmp_path, capsys):
    env = Seeded()
    env.reset(seed=3)
    code = env.CODE
    Demo.from_env(env, [*code, 0, 0], seed=3).save(tmp_path / "a.demo")
    assert "2 actions after it are cut" in capsys.readouterr().err
    demo = Demo.load(tmp_path / "a.demo")
    assert (demo.seed, demo.frames) == (3, 12)
    assert demo.digest != Demo(demo.game, demo.actions, demo.rewards).digest
    wrapped = ReplayResetEnv(Seeded(), demo)
    wrapped.reset(seed=9, options={"start_frame": 0})
    assert [wrapped.step(action)[1] for action in code][-1] >= 1

    config, _ = read_arguments(["env=Seeded-v0", "preset=backward", f"demo={tmp_path / 'a.demo'}"])
    simulator = simulator_for(config)
    simulator.reset(stock := simulator.stock_env(0, 100), 5)
    assert code == stock.unwrapped.CODE


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_the_wrapper_plays_on_by_itself(clone, first_room):
    env = ReplayResetEnv(gym.make("ALE/MontezumaRevenge-v5"), first_room)
    clone(env).reset(seed=0)
    env.reset(seed=0, options={"start_frame": 100})
    env.step(3)
    twin = clone(env)
    played = [[each.step(action) for action in (3, 4, 0, 11)] for each in (env, twin)]
    np.testing.assert_equal(*played)


def test_the_documented_loop_moves_the_start_under_a_wrapper(first_room):
    text = (ROOT / "docs" / "library.md").read_text()
    (line,) = (line.strip() for line in text.splitlines() if "manager.update([" in line)
    inner = ReplayResetEnv(gym.make("ALE/MontezumaRevenge-v5"), first_room)
    env, manager = gym.wrappers.RecordEpisodeStatistics(inner), ResetManager(inner.last_start)
    manager.starting_point = 0
    info = env.reset(seed=0)[1]
    while "record" not in info:
        info = env.step(3)[4]
    exec(line, {"env": env, "manager": manager, "info": info})
    assert env.reset()[1]["frame"] <= manager.starting_point < 100


def test_six_rooms_on_another_seed_are_taken_unless_a_restore_shuts_the_doors(monkeypatch):
    pytest.importorskip("minigrid")
    monkeypatch.syspath_prepend(ROOT)
    from examples.six_rooms import SixRooms, shortest_way

    class ShutDoors(SixRooms):
        def restore_state(self, state):
            super().restore_state(state)
            for cell in self.unwrapped.grid.grid:
                if getattr(cell, "is_open", False):
                    cell.is_open = False

    demo = Demo.from_env(SixRooms(), shortest_way(SixRooms(), 7), seed=7)
    assert ReplayResetEnv(SixRooms(), demo).last_start == demo.frames - 1
    with pytest.raises(UserError, match="restore_state does not bring back"):
        ReplayResetEnv(ShutDoors(), demo)
