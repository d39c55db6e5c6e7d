"""The demos that come with the package, on an environment that this project did not build."""

import gymnasium as gym
import pytest
from support import ROOT, read_arguments

from montezuma_backward import Demo
from montezuma_backward.training.demos import demo_paths

LEVELS_FINISHED, ROOM = 57, 3  # in Montezuma's RAM
TREASURE_ROOM = 15
BUNDLED = {
    "montezuma-first-room": ("MontezumaRevenge", 400),
    "montezuma-level-1": ("MontezumaRevenge", 10_000),
    "montezuma-long": ("MontezumaRevenge", 41_600),
    "pitfall": ("Pitfall", 10_000),
    "private_eye": ("PrivateEye", 25_000),
    "gravitar": ("Gravitar", 3000),
    "pong": ("Pong", 21),
}


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "demos").glob("*.demo")), ids=lambda p: p.stem)
def test_it_replays_from_power_on_with_no_patch_and_no_lost_life(path):
    demo, (game, least) = Demo.load(path), BUNDLED[path.stem]
    env = gym.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=0, obs_type="ram")
    _, info = env.reset(seed=1)
    for action, expected in zip(demo.actions, demo.rewards, strict=True):
        lives = info["lives"]
        ram, reward, _, _, info = env.step(action)
        assert (reward, info["lives"] >= lives) == (expected, True)
    assert demo.score >= least
    assert not demo.patches
    assert path.stat().st_size < 2e6
    if path.stem == "montezuma-level-1":
        assert ram[LEVELS_FINISHED] == 1
    if path.stem == "montezuma-long":
        assert (ram[LEVELS_FINISHED], ram[ROOM]) == (2, TREASURE_ROOM)
        assert demo.before_endless_rewards() is demo
    row = f"`{path.name}` | {demo.score:,.0f} | {demo.frames:,} |"
    assert row in (ROOT / "docs" / "demos.md").read_text()


@pytest.mark.parametrize("game", ["montezuma", "pitfall", "private_eye", "gravitar", "pong"])
def test_each_game_with_a_config_needs_no_demo_argument(game):
    config, _ = read_arguments([f"game={game}"])
    assert Demo.load(demo_paths(config)[0]).game == config.game
