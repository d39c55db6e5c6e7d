"""Write demos/montezuma-first-room.demo: a scripted route to the key and out by the right door.

The script steers by the player's position in RAM. It is not human play.
"""

import argparse
from collections.abc import Callable

from montezuma_backward import Demo
from montezuma_backward.envs.atari.emulator import Emulator

ROOM, X, Y = 3, 42, 43  # RAM addresses; y grows upward
STEP_FRAMES = 4
MAX_LEG_STEPS = 100

Until = int | Callable[[int, int, int], bool]  # a number of steps, or a test of (room, x, y)

ROUTE: list[tuple[str, Until]] = [
    ("DOWN", lambda room, x, y: y <= 192),  # the middle ladder
    ("RIGHT", lambda room, x, y: x >= 92),
    ("RIGHTFIRE", 6),  # onto the rope
    ("RIGHT", 2),
    ("RIGHTFIRE", 6),  # onto the right ledge
    ("RIGHT", lambda room, x, y: x >= 131),
    ("DOWN", lambda room, x, y: y <= 148),
    ("LEFT", lambda room, x, y: x <= 85),
    ("LEFTFIRE", 6),  # over the skull
    ("LEFT", lambda room, x, y: x <= 22),
    ("UP", lambda room, x, y: y >= 192),
    ("LEFT", lambda room, x, y: x <= 14),
    ("FIRE", 6),  # the key
    ("RIGHT", lambda room, x, y: x >= 20),
    ("DOWN", lambda room, x, y: y <= 148),
    ("RIGHT", lambda room, x, y: x >= 68),
    ("RIGHTFIRE", 6),  # over the skull again
    ("RIGHT", lambda room, x, y: x >= 131),
    ("UP", lambda room, x, y: y >= 192),
    ("LEFT", lambda room, x, y: x <= 128),
    ("LEFTFIRE", 6),  # the rope
    ("LEFT", 2),
    ("LEFTFIRE", 6),  # the conveyor belt
    ("LEFT", lambda room, x, y: x <= 79),
    ("UP", lambda room, x, y: y >= 235),
    ("RIGHT", lambda room, x, y: x >= 85),
    ("RIGHTFIRE", 6),  # the gap
    ("RIGHT", lambda room, x, y: room != 1),  # through the door
]


def play_route() -> list[int]:
    emulator = Emulator("montezuma")
    lives, actions = emulator.lives(), []
    for leg, (name, until) in enumerate(ROUTE):
        action = emulator.action_named(name)
        assert action is not None
        for step in range(1, MAX_LEG_STEPS + 1):
            for _ in range(STEP_FRAMES):
                emulator.act(action)
                actions.append(action)
            room, x, y = emulator.ram()[[ROOM, X, Y]].tolist()
            if step == until if isinstance(until, int) else until(room, x, y):
                break
        if step == MAX_LEG_STEPS or emulator.lives() < lives:
            raise SystemExit(f"Leg {leg} ({name}) fails, at x={x}, y={y}.")
    return actions


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", nargs="?", default="demos/montezuma-first-room.demo")
    out = parser.parse_args().out
    demo = Demo.from_actions("montezuma", play_route(), "scripted by make_first_room_demo.py")
    demo.save(out)
    print(f"{out}: {demo.score:g} points in {demo.frames} frames")
