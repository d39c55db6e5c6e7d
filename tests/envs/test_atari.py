import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from support import atari_factory

from montezuma_backward.config import ObservationConfig, PlayConfig, RewardConfig
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.emulator import Emulator, resolve_game
from montezuma_backward.errors import UserError


class Spy:
    """A real console that notes which actions it is given."""

    def __init__(self):
        self.real, self.actions = Emulator("pong").ale, []

    def act(self, action):
        self.actions.append(action.name)
        return self.real.act(action)

    def __getattr__(self, name):
        return getattr(self.real, name)


def spied(**play):
    spy = Spy()
    return AtariSteps(Emulator("pong", spy), play=PlayConfig(**play)), spy.actions


@pytest.mark.parametrize(
    ("game", "view"),
    [
        ("MontezumaRevenge", ObservationConfig()),
        ("Pitfall", ObservationConfig(grey=False)),
        ("Pong", ObservationConfig(height=84, width=84)),
        ("Gravitar", ObservationConfig(frame_skip=2, stack=3, height=60, width=50)),
        ("PrivateEye", ObservationConfig(frame_skip=1, stack=1)),
    ],
)
def test_steps_equal_those_of_gymnasiums_wrappers(game, view):
    stock = gym.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=0)
    stock = gym.wrappers.AtariPreprocessing(
        stock, 0, view.frame_skip, (view.width, view.height), grayscale_obs=view.grey
    )
    stock = gym.wrappers.FrameStackObservation(stock, view.stack)
    ours = AtariSteps(game, view)
    for _ in range(2):
        assert (ours.reset(seed=0)[0] == stock.reset(seed=0)[0]).all()
        for action in np.random.default_rng(0).integers(ours.action_space.n, size=100):
            observation, *outcome, _ = ours.step(action)
            expected_observation, *expected, _ = stock.step(action)
            assert outcome == expected
            assert (observation == expected_observation).all()


def test_fault_1_the_resized_image_is_the_screen():
    env = AtariSteps("montezuma", ObservationConfig(grey=False))
    observation, _ = env.reset()
    halved = np.array(Image.fromarray(env.render()).reduce(2))
    assert observation.shape == (4, 105, 80, 3)
    assert np.abs(observation[-1].astype(int) - halved).max() <= 1


def test_fault_2_older_frames_keep_every_colour():
    env = AtariSteps("montezuma", ObservationConfig(grey=False))
    env.reset()
    seen = [env.step(3)[0] for _ in range(4)]
    assert len({observation[-1].tobytes() for observation in seen}) == 4
    assert (seen[-1] == [observation[-1] for observation in seen]).all()


def test_sticky_actions_hold_each_frame_with_the_given_chance():
    env, played = spied(sticky=0.25)
    env.reset(seed=0)
    for step in range(600):
        env.step(2 + step % 2)
    wanted = np.tile(["RIGHT", "LEFT"], 300)[:, None]
    late = (np.reshape(played, (600, 4)) != wanted).mean(axis=0)
    assert late == pytest.approx([0.25, 0.25**2, 0.25**3, 0.25**4], abs=0.04)


def test_epsilon_replaces_that_share_of_actions():
    env, played = spied(epsilon=0.3)
    env.reset(seed=0)
    for _ in range(500):
        env.step(0)
    assert np.mean(np.array(played) != "NOOP") == pytest.approx(0.3 * 5 / 6, abs=0.05)


def test_an_episode_opens_with_no_ops_and_then_fire():
    env, played = spied(noop_max=30, fire_on_reset=True)
    counts = set()
    for seed in range(150):
        played.clear()
        _, info = env.reset(seed=seed)
        assert played == ["NOOP"] * (info["frames"] - 4) + ["FIRE"] * 4
        counts.add(info["frames"] - 4)
    assert (min(counts), max(counts)) == (1, 30)


def test_the_time_limit_reads_as_truncation():
    env, played = spied(max_episode_frames=12)
    env.reset()
    assert [env.step(0)[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]
    assert len(played) == 12


@pytest.mark.parametrize(
    ("reward", "expected"),
    [(RewardConfig(), [1, 1]), (RewardConfig(clip=False, scale=0.01), [1, 3])],
)
def test_rewards_are_clipped_or_scaled_but_the_score_is_the_games(first_room, reward, expected):
    env = atari_factory(first_room, reward=reward)()
    env.reset(seed=0, options={"start_frame": 0})
    steps = [env.step(action) for action in first_room.actions[::4]]
    assert [step[1] for step in steps if step[1]] == expected
    assert steps[-1][4]["score"] == 400
    assert steps[-1][0] in env.observation_space


@pytest.mark.parametrize(
    "name", ["montezuma", "Montezuma", "MontezumaRevenge", "ALE/MontezumaRevenge-v5"]
)
def test_a_game_has_many_names(name):
    assert resolve_game(name) == "montezuma_revenge"


def test_a_rom_that_ale_cannot_run_is_refused():
    with pytest.raises(UserError, match="cannot run"):
        Emulator("combat")


@pytest.mark.parametrize("game", ["qbert", "tetris", "montezuma"])
def test_every_reset_gives_the_game_of_a_fresh_console(game):
    env, fresh = AtariSteps(game), Emulator(game)
    for _ in range(80):
        fresh.act(1)
    for _ in range(3):
        env.reset()
        for _ in range(20):
            env.step(1)
        assert (env.emulator.ram() == fresh.ram()).all()
