"""Stock environments work by their ids: states, observations, goals and demos."""

import json
import os
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import FIXTURES, ROOT, Slider, refusal, run

from montezuma_backward import Demo, ReplayResetEnv
from montezuma_backward.config import PolicyConfig, TrainConfig
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.envs.tasks.goal import Goal
from montezuma_backward.envs.tasks.observations import for_policy
from montezuma_backward.errors import UserError
from montezuma_backward.models.convolutional import ConvEncoder
from montezuma_backward.models.policy import Policy

STOCK = {
    "Acrobot-v1": "gymnasium",
    "Pendulum-v1": "gymnasium",
    "FrozenLake-v1": "gymnasium",
    "Ant-v5": "mujoco",
    "PointMaze_UMaze-v3": "gymnasium_robotics",
    "AdroitHandDoorSparse-v1": "gymnasium_robotics",
    "MiniGrid-Dynamic-Obstacles-6x6-v0": "minigrid",
}


@pytest.mark.parametrize("name", STOCK)
def test_a_state_restores_into_another_instance_and_world(name):
    pytest.importorskip(STOCK[name])
    simulator = simulator_for(TrainConfig(game="x", env=name, video_every=None))
    ours, theirs = (simulator.training_env(simulator.config.play) for _ in range(2))
    ours.action_space.seed(0)
    ours.reset(seed=1)
    ours.step(ours.action_space.sample())
    theirs.reset(seed=2)
    theirs.get_wrapper_attr("restore_state")(ours.get_wrapper_attr("save_state")())
    theirs.np_random.bit_generator.state = ours.np_random.bit_generator.state
    for action in (ours.action_space.sample() for _ in range(3)):
        np.testing.assert_equal(theirs.step(action)[:3], ours.step(action)[:3])


def test_a_state_that_no_attribute_holds_is_refused():
    hidden = [0.0]

    class Hidden(Slider):
        place = property(lambda _: hidden[0], lambda _, place: hidden.__setitem__(0, place))

    with pytest.raises(UserError, match="save_state"):
        ReplayResetEnv(Hidden(), Slider.demo(0))


@pytest.mark.parametrize(
    ("shape", "dtype", "high", "seen"),
    [
        ((64, 60, 3), np.uint8, 255, (1, 64, 60, 3)),
        ((3, 200, 300), np.uint8, 255, (1, 96, 96, 3)),
        ((4, 84, 84), np.uint8, 255, (4, 84, 84)),
        ((8, 8), np.uint8, 255, (1, 48, 48)),
        ((50, 50, 1), np.float32, 1, (1, 50, 50)),
        ((2, 3), np.float32, 1, (6,)),
    ],
)
def test_images_get_the_convolutional_encoder(shape, dtype, high, seen):
    space = gym.spaces.Box(0, high, shape, dtype)
    env = for_policy(gym.wrappers.TransformObservation(Slider(), lambda _: space.high, space))
    observation = env.reset(seed=0)[0]
    assert observation.shape == env.observation_space.shape == seen
    assert observation.min() == (255 if len(seen) > 1 else 1)
    policy = Policy(seen, 2, PolicyConfig())
    assert isinstance(policy.encoder, ConvEncoder) == (len(seen) > 1)
    assert policy.is_finite_on(observation)


@pytest.mark.parametrize(
    ("rewards", "terminated", "said", "kind"),
    [
        ([0, 0, 1], False, True, "info"),
        ([0, 0, 1], True, False, "score"),
        ([-0.1, -0.05, 99.9], True, None, "finish"),
        ([-1, -1, -1, 0], True, None, "finish"),
        ([-1, -1, -1, -100], True, None, "score"),  # a fall
        ([-0.3, -0.7, -0.5, -0.1], True, None, "score"),
        ([1, 1, 1], True, None, "score"),
        ([0, 0, 0], True, None, "score"),
    ],
)
def test_a_demo_shows_what_a_success_is(rewards, terminated, said, kind):
    assert Goal.of_episode(np.array(rewards, float), terminated, said).kind == kind


def test_an_ending_that_does_not_pay_is_no_success():
    assert not Goal.of_episode(np.array([0.1, 10]), True, None).is_reached(0.1, True, {})
    goal = Goal.of_episode(np.array([0, 0.8]), True, None)
    assert [goal.is_reached(*step, {}) for step in [(0.1, True), (0, True), (1, False)]] == [
        1,
        0,
        0,
    ]


@given(
    arrays(float, st.tuples(st.integers(1, 5), st.integers(1, 4)), elements=st.floats(-1e9, 1e9)),
    st.integers(0, 2**63 - 1),
    st.dictionaries(st.text(max_size=3), st.lists(st.floats(-9, 9), max_size=3), max_size=2),
)
def test_a_continuous_demo_is_saved_whole(tmp_path_factory, actions, seed, options):
    demo = Demo("Mine-v0", actions, actions[:, 0], seed=seed, options=options)
    demo.save(path := tmp_path_factory.getbasetemp() / "continuous.demo")
    loaded = Demo.load(path)
    assert (loaded.digest, loaded.seed, loaded.options) == (demo.digest, seed, options)
    assert np.array_equal(loaded.actions, actions)


def test_rewards_compare_within_a_tolerance_and_options_are_kept():
    demo = Demo.from_env(gym.make("Slider-v0"), np.ones((20, 2)), options={"target": np.array(2.0)})
    assert (demo.options, demo.rewards[-1]) == ({"target": 2.0}, 1)
    facts = {"game": demo.game, "actions": demo.actions, "options": demo.options}
    Demo(rewards=demo.rewards + 1e-9, **facts).verify()
    with pytest.raises(UserError, match="at frame 1 it records"):
        Demo(rewards=demo.rewards + 1e-3, **facts).verify()


def test_the_demo_commands_take_a_stock_environments_demo(tmp_path):
    pytest.importorskip("pygame")
    demo = FIXTURES / "demo-2-continuous.demo"
    assert json.loads(run("demo", "verify", demo, "--json"))["verified"]
    run("demo", "trim", demo, "--frame", 9, "--out", "short.demo", cwd=tmp_path)
    assert json.loads(run("demo", "info", tmp_path / "short.demo", "--json"))["frames"] == 9
    run("demo", "render", "short.demo", cwd=tmp_path)
    assert {"short.mp4", "short.png"} < {path.name for path in tmp_path.iterdir()}


def test_an_id_like_an_atari_games_is_not_taken_for_it():
    demo = Demo.from_env(gym.make("Blackjack-v1"), [0])
    assert not demo.verify().is_atari


def test_a_demo_file_never_causes_an_import(tmp_path):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    Demo("trap:X-v0", [0], [1]).save(tmp_path / "a.demo")
    assert "--game module:id" in refusal("demo", "verify", "a.demo", cwd=tmp_path)
    assert "trap" in refusal("train", "demo=a.demo", cwd=tmp_path)


def test_a_list_of_trajectories_keeps_those_that_succeed(tmp_path, capsys):
    good = {"actions": np.tile(Slider.demo(4).actions, (2, 1)), "seed": 4}
    path = tmp_path / "paths.pickle"
    path.write_bytes(pickle.dumps([good | {"actions": -np.ones((9, 2))}, good]))
    (demo,) = Demo.load_all(path, "Slider-v0")
    assert (demo.seed, demo.score, demo.rewards[-1]) == (4, 1, 1)
    assert "Counting from 0, they are 0." in capsys.readouterr().err
    assert "--game" in refusal("demo", "import", path, cwd=tmp_path)
    for content, message in [([3], "not a dict"), ([{"actions": os.getcwd}], "would run code")]:
        path.write_bytes(pickle.dumps(content))
        assert message in refusal("demo", "import", path, "--game", "Slider-v0", cwd=tmp_path)


@pytest.mark.slow
def test_the_published_door_demos_import(tmp_path):
    pytest.importorskip("gymnasium_robotics")
    default = ROOT.parent / "shared" / "data" / "adroit" / "door-v0_demos.pickle"
    if not (path := Path(os.environ.get("ADROIT_DOOR_DEMOS", default))).exists():
        pytest.skip("door-v0_demos.pickle of aravindr93/hand_dapg is absent; set ADROIT_DOOR_DEMOS")
    output = run("demo", "import", path, "--game", "adroit_door", "-o", "a.demo", cwd=tmp_path)
    kept = [int(line.split()[3]) for line in output.splitlines() if "succeeds" in line]
    assert kept == [8, 11, 16, 18, 19, 22, 23, 24]
    assert Demo.load(tmp_path / "a-8.demo").verify().rewards[-1] == 10
