"""Scores that wrap, Pitfall's clock, games with no no-op, and the game's end."""

import json

import gymnasium as gym
import numpy as np
import pytest
from support import FIXTURES, refusal, run

from montezuma_backward import Demo, ReplayResetEnv, import_demos
from montezuma_backward.config import PlayConfig, TrainConfig
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.restoring import random_actions
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.recording.player import Player
from montezuma_backward.recording.tape import Tape
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.random_policy import RandomPolicy

WRAPPED = FIXTURES / "demo-1-wrapped.demo"


def evaluation_env(game, noop_max=0, transcript=None):
    simulator = simulator_for(TrainConfig(game=game))
    stock = simulator.stock_env(0, 10_000)
    stock = stock if transcript is None else simulator.transcribed(stock, transcript)
    return simulator.wrap(stock, stock.action_space.n, noop_max)


def write_ram(env, values):
    for address, value in values.items():
        env.unwrapped.ale.setRAM(address, value)


@pytest.mark.parametrize(
    ("game", "highest"),
    [
        ("ms_pacman", {120: 0x90, 121: 0x99, 122: 0x99}),
        ("carnival", {45: 0x99, 46: 0x99}),
        ("mr_do", {2: 0x99, 3: 0x99}),
        ("frogger", {76: 0x99, 78: 0x99}),
        ("atlantis", {33: 0x99, 34: 0x99, 35: 0x99}),
        ("entombed", {99: 255}),
    ],
)
def test_a_gain_that_wraps_the_counter_pays_what_it_does_otherwise(game, highest):
    emulator, states = Emulator(game), []
    actions = random_actions(emulator, 4000, np.random.default_rng(0))
    for frame, action in enumerate(actions):
        states.append(emulator.save())
        if (gain := emulator.act(action)) > 0 and frame > 60:
            break
    emulator.restore(states[-2])
    emulator.write_ram(highest)
    emulator.act(actions[frame - 1])  # ALE notes the score
    topped, paid = emulator.save(), []
    for play in (emulator.act, lambda action: emulator.hold(action, 1)[0]):
        emulator.restore(topped)
        paid.append(play(action))
    assert paid == [gain, gain]
    emulator.restore(topped)
    assert emulator.ale.act(emulator.commands[action]) < 0


@pytest.mark.parametrize("make", [AtariSteps, evaluation_env])
def test_training_and_evaluation_pay_the_key_at_999_900_points(make, first_room):
    env = make("montezuma_revenge")
    env.reset(seed=0)
    write_ram(env, {19: 0x99, 20: 0x99})
    rewards = [env.step(action)[1] for action in first_room.actions[::4]]
    assert [reward for reward in rewards if reward] == [999_900, 100, 300]


def test_trim_the_recorder_and_the_curriculum_count_past_a_million(tmp_path):
    assert "1,000,000 points" in run("demo", "trim", WRAPPED, "--score", "1e6", cwd=tmp_path)
    demo = Demo.load(WRAPPED)
    tape = Tape(demo)
    assert tape.check()
    assert tape.score == 1_000_300
    env = ReplayResetEnv(AtariSteps(demo.game), demo)
    env.reset(options={"start_frame": 8})
    *_, (*_, info) = [env.step(action) for action in demo.actions[8::4]]
    assert info["score"] == 1_000_300


@pytest.mark.parametrize("make", [AtariSteps, evaluation_env])
def test_pitfall_ends_with_its_clock(make):
    env = make("pitfall")
    env.reset(seed=0)
    env.step(3)
    write_ram(env, {88: 0, 89: 2, 90: 59})
    assert [env.step(0)[2] for _ in range(31)].index(True) in (29, 30)


def test_a_pitfall_demo_ends_with_the_clock():
    start = Demo("pitfall", [3], [0], patches={1: {88: 0, 89: 1, 90: 10}})
    assert start.continued([0] * 100, "").frames < 15


def ram_after_noops(game, frames):
    env = gym.make(game, frameskip=1, repeat_action_probability=0, full_action_space=True)
    env.reset(seed=0)
    for _ in range(frames):
        env.step(0)
    return env.unwrapped.ale.getRAM().tolist()


@pytest.mark.parametrize("game", ["ALE/Backgammon-v5", "ALE/VideoCheckers-v5"])
def test_a_game_whose_first_action_is_fire_has_a_true_no_op(game):
    env = AtariSteps(game, play=PlayConfig(noop_max=30))
    frames = env.reset(seed=0)[1]["frames"]
    env.step(env.noop_action)
    assert env.emulator.ram().tolist() == ram_after_noops(game, frames + 4)
    assert env.action_space == gym.make(game).action_space

    transcript = []
    stock = evaluation_env(env.emulator.game, 30, transcript)
    stock.reset(seed=0)
    assert set(transcript) == {env.noop_action}
    assert stock.unwrapped.ale.getRAM().tolist() == ram_after_noops(game, len(transcript))

    tape = Tape(Demo.empty(game))
    Player(tape, 8).tick([], ["step"])
    assert tape.demo("").verify().emulator_at(8).ram().tolist() == ram_after_noops(game, 8)


def test_no_ops_that_the_agent_lacks_are_imported_but_never_imitated_or_searched(tmp_path):
    np.save(tmp_path / "a.npy", [0, 0, 3, 0, 4, 0])
    (demo,) = import_demos(tmp_path / "a.npy", "backgammon", 4, full_action_space=True)
    assert demo.actions[::4].tolist() == [3, 3, 1, 3, 2, 3]
    simulator = simulator_for(TrainConfig(game="backgammon"))
    assert simulator.demo_actions(simulator.replay(demo)).tolist() == [1, 1, 1, 2, 2, 0]
    waiting = SearchConfig(wait_frames=10_000, actions=["LEFT"])
    policy = RandomPolicy(Emulator("backgammon"), waiting, seed=0)
    assert {policy.rollout(3, b"") for _ in range(20)} == {b"\2\2\2"}


def test_actions_after_the_games_end_are_cut_and_it_says_so(tmp_path, capsys):
    demo = Demo.from_actions("breakout", [1] * 4000)
    end = demo.frames
    assert demo.emulator_at(end).game_over()
    assert not demo.emulator_at(end - 1).game_over()
    assert f"over at frame {end}" in capsys.readouterr().err

    rewards = np.pad(demo.rewards, (0, 4000 - end))
    Demo("breakout", [1] * 4000, rewards).save(tmp_path / "a.demo")
    assert f"{4000 - end:,} actions after it are cut" in run("demo", "verify", tmp_path / "a.demo")
    assert json.loads(run("demo", "verify", tmp_path / "a.demo", "--json"))["frames"] == end

    rewards[-1] = 1
    Demo("breakout", [1] * 4000, rewards).save(tmp_path / "a.demo")
    assert "does not replay" in refusal("demo", "verify", tmp_path / "a.demo")
