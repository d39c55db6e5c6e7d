"""Where `ReplayResetEnv` puts an episode, on the real emulator."""

import pickle
from collections import Counter

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import Till, published_demo

from montezuma_backward import Demo, ReplayResetEnv
from montezuma_backward.config import CurriculumConfig, ObservationConfig, PlayConfig
from montezuma_backward.demos.replay import ReplayError
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import CACHE_VARIABLE


class Uninterrupted:
    """A demo played straight through, with every screen kept and no state ever restored."""

    def __init__(self, demo, view):
        self.view = view
        emulator = Emulator(demo.game)
        read = emulator.ale.getScreenGrayscale if view.grey else emulator.ale.getScreenRGB
        self.screens, self.ram = [read()], [emulator.ram()]
        self.scores, self.lives = [0], [emulator.lives()]
        for action in demo.actions:
            self.scores.append(self.scores[-1] + emulator.act(action))
            self.screens.append(read())
            self.ram.append(emulator.ram())
            self.lives.append(emulator.lives())

    def image(self, frame):
        first = max(frame - (self.view.frame_skip > 1), 0)
        pooled = np.max(self.screens[first : frame + 1], axis=0)
        return cv2.resize(pooled, (self.view.width, self.view.height), interpolation=cv2.INTER_AREA)

    def stack(self, frame):
        ages = reversed(range(self.view.stack))
        return np.array([self.image(max(frame - age * self.view.frame_skip, 0)) for age in ages])


def random_demo(game, frames):
    """Changes action on any frame, and loses lives or points."""
    random = np.random.default_rng(1)
    actions = random.integers(len(Emulator(game).action_set), size=frames)
    return Demo.from_actions(game, actions.repeat(random.integers(1, 7, frames))[:frames].tolist())


def assert_resets_are_exact(demo, view):
    truth = Uninterrupted(demo, view)
    env = ReplayResetEnv(AtariSteps(demo.game, view), demo)
    random = np.random.default_rng(0)
    for frame in [*range(18), *random.integers(env.last_start, size=60), env.last_start]:
        observation, info = env.reset(options={"start_frame": frame})
        assert (observation == truth.stack(frame)).all(), frame
        assert (info["score"], info["lives"]) == (truth.scores[frame], truth.lives[frame])
        assert (env.unwrapped.emulator.ram() == truth.ram[frame]).all()
        earlier = range(frame - view.frame_skip, max(frame - 21, -1), -view.frame_skip)
        warmup = env.warmup_observations(20)
        assert len(warmup) == len(earlier)
        assert all(
            (a == truth.stack(at)).all() for a, at in zip(warmup[::-1], earlier, strict=True)
        )
        next_actions = demo.actions[frame : frame + view.frame_skip]
        observation, *_ = env.step(next_actions[0])
        if len(set(next_actions)) == 1 and len(next_actions) == view.frame_skip:
            assert (observation == truth.stack(frame + view.frame_skip)).all()
    return truth


@pytest.mark.parametrize(
    "view",
    [
        ObservationConfig(),
        ObservationConfig(grey=False),
        ObservationConfig(frame_skip=3, stack=2, height=84, width=84),
        ObservationConfig(frame_skip=1),
    ],
)
def test_a_reset_at_any_frame_equals_uninterrupted_replay(first_room, view):
    assert_resets_are_exact(first_room, view)


def test_resets_are_exact_where_lives_are_lost():
    truth = assert_resets_are_exact(random_demo("space_invaders", 2000), ObservationConfig())
    assert len(set(truth.lives)) > 1


@pytest.mark.slow
def test_resets_are_exact_in_a_human_demo():
    demo = Demo.load(published_demo("Pong")).until_frame(4000)
    assert_resets_are_exact(demo, ObservationConfig())


def test_fault_3_the_score_at_a_start_leaves_out_the_next_reward(first_room):
    env = ReplayResetEnv(AtariSteps("montezuma"), first_room)
    key = int(np.flatnonzero(first_room.rewards)[0])
    assert env.reset(options={"start_frame": key + 1})[1]["score"] == 100
    assert env.reset(options={"start_frame": key})[1]["score"] == 0
    assert env.step(first_room.actions[key])[4]["score"] == 100


def test_fault_4_the_first_observation_is_not_the_screen_from_before(first_room):
    env = ReplayResetEnv(AtariSteps("montezuma"), first_room)
    expected, _ = env.reset(options={"start_frame": 200})
    env.reset(options={"start_frame": 600})
    stale, *_ = env.step(0)
    observation, _ = env.reset(options={"start_frame": 200})
    assert (observation == expected).all()
    assert (observation[-1] != stale[-1]).any()


def test_fault_9_a_reset_neither_resets_the_game_nor_emulates(first_room):
    calls, real = Counter(), Emulator("montezuma").ale

    class Counting:
        def __getattr__(self, name):
            calls[name] += 1
            return getattr(real, name)

    env = ReplayResetEnv(AtariSteps(Emulator("montezuma", Counting())), first_room, None, 200)
    calls.clear()
    starts = {env.reset(seed=seed)[1]["frame"] for seed in range(50)}
    assert 0 in starts
    assert calls["restoreState"] == 50
    assert calls["act"] == calls["reset_game"] == calls["loadROM"] == 0


def test_the_demos_last_action_is_the_one_that_sticks(first_room):
    sticky = PlayConfig(sticky=0.999999)
    env = ReplayResetEnv(AtariSteps("montezuma", play=sticky), first_room)
    env.reset(seed=0, options={"start_frame": 180})
    assert (env.step(0)[0] == env.reset(options={"start_frame": 184})[0]).all()


@pytest.mark.filterwarnings("ignore:.*(different from the unwrapped|not having a spec)")
def test_it_passes_gymnasiums_checker_around_a_stock_env(first_room):
    stock = gym.make("ALE/MontezumaRevenge-v5")
    env = ReplayResetEnv(stock, first_room)
    check_env(env)
    env.reset(options={"start_frame": 400})
    assert (stock.unwrapped.ale.getRAM() == first_room.emulator_at(400).ram()).all()


def test_starts_fill_the_window_and_a_fifth_lie_later():
    env = ReplayResetEnv(Till(), Till.demo("." * 99 + "+"), CurriculumConfig(window_frames=10), 30)
    env.reset(seed=0)
    starts = np.array([env.reset()[1]["frame"] for _ in range(5000)])
    assert set(starts) == set(range(21, 100))
    assert np.mean(starts > 30) == pytest.approx(0.2, abs=0.02)


def test_wrong_pairings_are_refused(first_room):
    with pytest.raises(UserError, match="for montezuma_revenge, not pong"):
        ReplayResetEnv(AtariSteps("pong"), first_room)
    with pytest.raises(UserError, match="ClipReward would be bypassed"):
        ReplayResetEnv(gym.wrappers.ClipReward(gym.make("ALE/Pong-v5"), -1, 1), first_room)
    with pytest.raises(UserError, match="actions outside"):
        ReplayResetEnv(gym.make("CartPole-v1"), first_room)
    with pytest.raises(ReplayError, match="at frame 1 "):
        ReplayResetEnv(AtariSteps("pong"), Demo("pong", [0], [1]))


def test_a_damaged_cache_is_rebuilt_and_is_not_copied_to_workers(first_room, tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))
    frames = np.arange(0, first_room.frames, 4)
    expected = AtariReplay(first_room, ObservationConfig()).observations(frames)
    (images,) = tmp_path.glob("*/images")
    images.write_bytes(b"cut short")
    replay = AtariReplay(first_room, ObservationConfig())
    assert (replay.observations(frames) == expected).all()
    assert len(pickle.dumps(replay)) < images.stat().st_size / 20
