"""MiniGrid's six rooms as an environment for `train`. Run it to search for the demo again."""

import pickle
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward import Demo

_STATE = ("grid", "agent_pos", "agent_dir", "carrying", "step_count")
_KINDS = (11, 6, 3)  # of objects, colours and door states


class SixRooms(gym.ObservationWrapper[Any, int, Any]):
    """The 7x7 cells ahead, one-hot, the compass, and the two methods of `Restorable`."""

    def __init__(self, render_mode: str | None = "rgb_array") -> None:
        name = "minigrid:MiniGrid-MultiRoom-N6-v0"
        super().__init__(gym.make(name, render_mode=render_mode, tile_size=8).unwrapped)
        cells = gym.spaces.MultiBinary((7, 7, sum(_KINDS)))
        self.observation_space = gym.spaces.Tuple((cells, gym.spaces.Discrete(4)))

    def observation(self, observation: dict[str, Any]) -> tuple[np.ndarray, int]:
        layers = [observation["image"][..., [i]] == np.arange(n) for i, n in enumerate(_KINDS)]
        return np.dstack(layers).view(np.int8), observation["direction"]

    def save_state(self) -> bytes:
        return pickle.dumps({name: getattr(self.env, name) for name in _STATE})

    def restore_state(self, state: bytes) -> None:
        vars(self.env).update(pickle.loads(state))


gym.register("SixRooms-v0", lambda **options: SixRooms(**options))


def shortest_way(env: Any, seed: int = 0) -> list[int]:
    """Breadth first, from that seed. It reads the agent's place, which a policy cannot."""
    env.reset(seed=seed)
    maze, seen = env.unwrapped, set()
    queue = deque([(env.save_state(), list[int]())])
    while True:
        state, way = queue.popleft()
        for action in map(
            int, (maze.actions[name] for name in ("forward", "left", "right", "toggle"))
        ):
            env.restore_state(state)
            if env.step(action)[1]:
                return [*way, action]
            ahead = maze.grid.get(*maze.front_pos)
            place = (*maze.agent_pos, maze.agent_dir, getattr(ahead, "is_open", False))
            if place not in seen:
                seen.add(place)
                queue.append((env.save_state(), [*way, action]))


if __name__ == "__main__":
    demo = Demo.from_env(SixRooms(), shortest_way(SixRooms()), "found by breadth-first search")
    demo.save(Path(__file__).with_suffix(".demo"))
    print(f"{demo.frames} steps, for a reward of {demo.score:.3f}")
