"""Import a pickled list of trajectories, such as the Adroit demos of Rajeswaran and others.

Each is a dict with `actions`, and a `seed` or an `init_state_dict`. Its rewards are not read.
"""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from montezuma_backward.demos import schema
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.recordings import MAX_EPISODES
from montezuma_backward.demos.safe_pickle import load_list
from montezuma_backward.demos.stepping import name_of
from montezuma_backward.envs.tasks import making
from montezuma_backward.envs.tasks.goal import Goal, said_success
from montezuma_backward.errors import UserError, warn


class Imported(NamedTuple):
    """One episode of a file."""

    demo: Demo | None
    note: str  # how it was read, or why there is no demo


def is_trajectory_list(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(rb"(\x80.(\x95.{8})?)?\]|\(l", file.read(12), re.DOTALL))


def read(path: Path, spec: EnvSpec, options: dict[str, Any] | None = None) -> list[Imported]:
    """Play each in the environment. It is a demo if it still succeeds, and ends where it does."""
    try:
        episodes = load_list(schema.read_bytes(path))
        if not 0 < len(episodes) <= MAX_EPISODES:
            raise UserError(f"A file may have 1 to {MAX_EPISODES:,} episodes. Split it.")
        with closing(making.make(spec)) as env:
            return [
                _played(env, episode, number, options or {})
                for number, episode in enumerate(episodes)
            ]
    except UserError as error:
        raise UserError(f"Cannot use {path}. {error}") from error


def _played(env: gym.Env[Any, Any], episode: Any, number: int, options: dict[str, Any]) -> Imported:
    try:
        actions = np.asarray(episode["actions"]).reshape(-1, *env.action_space.shape or ())
        state, seed = episode.get("init_state_dict"), episode.get("seed", 0)
        options = making.with_lists({"initial_state_dict": state}) if state else options
        demo = Demo(name_of(env), actions, np.zeros(len(actions)), seed=seed, options=options)
        demo.as_file()
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(
            f"Trajectory {number} is not a dict with `actions` for {env.action_space}."
        ) from error
    making.reset(env, demo.seed, options)
    rewards, terminated, said = [], False, None
    # Past any time limit too: an agent can learn to be quicker than its demo.
    for action in making.playable(demo.actions, env.action_space):
        _, reward, terminated, _, info = env.step(action)
        rewards.append(float(reward))
        if (said := said_success(info)) or terminated:
            break
    if not Goal.of_episode(np.array(rewards), terminated, said).is_final:
        return Imported(None, "It does not succeed in this environment.")
    origin = f"trajectory {number} of an imported list, up to its first success"
    demo = replace(demo, actions=actions[: len(rewards)], rewards=np.array(rewards), origin=origin)
    return Imported(demo, f"Trajectory {number} succeeds after {demo.frames:,} steps.")


def kept_demos(path: Path, episodes: list[Imported]) -> list[Demo]:
    """Names the others in a warning."""
    failing = [str(number) for number, (demo, _) in enumerate(episodes) if demo is None]
    if len(failing) == len(episodes):
        raise UserError(f"No trajectory of {path} succeeds. Check that it is for this environment.")
    if failing:
        warn(
            f"{len(failing)} of the {len(episodes)} trajectories in {path.name} do not succeed, "
            f"and are left out. Counting from 0, they are {', '.join(failing)}."
        )
    return [demo for demo, _ in episodes if demo]
