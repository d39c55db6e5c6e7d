"""Plan a demo in each of 100 MiniGrid mazes: python examples/plan_mazes.py FOLDER

The planner reads the whole map, which a policy cannot.
"""

import sys
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium as gym

from montezuma_backward import Demo

LEFT, RIGHT, FORWARD, TOGGLE = 0, 1, 2, 5
_AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))  # in each direction


def plan(maze: Any) -> list[int]:
    """Breadth first over places and directions. A door is opened just before it is entered."""
    start = (*map(int, maze.agent_pos), int(maze.agent_dir))
    ways, queue = {start: list[int]()}, deque([start])
    while True:
        x, y, direction = here = queue.popleft()
        front = x + _AHEAD[direction][0], y + _AHEAD[direction][1]
        kind = getattr(maze.grid.get(*front), "type", "floor")
        if kind == "goal":
            return [*ways[here], FORWARD]
        moves = {(x, y, (direction - 1) % 4): [LEFT], (x, y, (direction + 1) % 4): [RIGHT]}
        if kind in ("floor", "door"):
            moves[*front, direction] = [TOGGLE] * (kind == "door") + [FORWARD]
        for place, actions in moves.items():
            if place not in ways:
                ways[place] = ways[here] + actions
                queue.append(place)


if __name__ == "__main__":
    env = gym.make("minigrid:MiniGrid-MultiRoom-N6-v0")
    for seed in range(100):
        env.reset(seed=seed)
        demo = Demo.from_env(env, plan(env.unwrapped), "planned on the map", seed=seed)
        demo.save(Path(sys.argv[1], f"{seed}.demo"))
    print(f"Wrote 100 demos to {sys.argv[1]}.")
