"""Search for montezuma-long.demo: in each level a short way to the treasure room, then its jewels.

Every search is kept in the folder, so the same command goes on after a stop.
"""

import argparse
from pathlib import Path
from typing import Any

from montezuma_backward import Demo, api

LEVELS = 3
_ROOM = {"name": "room", "address": 3, "role": "area"}
_X = {"name": "x", "address": 42, "step": 8}
_KEYS = {"address": 65, "mask": 0x1E, "role": "area"}
_TIMER = {"name": "treasure room's timer", "address": 105}

# The game's count of levels stops at 2, so the stage is whether the timer has started.
WAY: dict[str, Any] = {
    "stop_at_stage": 1,
    "search.by_score": False,
    "search.fields": [
        _TIMER | {"mask": 0x80, "role": "stage", "count_changes": True},
        _ROOM,
        _KEYS | {"name": "keys", "treasured": True},
        _KEYS | {"name": "keys found and spent", "count_changes": True},
        _X,
        {"name": "y", "address": 43, "step": 8},
    ],
}
JEWELS: dict[str, Any] = {
    "total_frames": 300_000,
    "shorten": False,
    "search.fields": [_ROOM, _X, _TIMER | {"step": 4}],
}


def make(folder: Path, seed: int, levels: int) -> Path:
    last = None
    for level in range(1, levels + 1):
        for name, keys in (("way", WAY), ("jewels", JEWELS)):
            out = folder / f"{level}-{name}.demo"
            if not out.exists():
                # A search that is stopped writes a demo too, which must not pass for finished.
                draft = out.with_suffix(".draft")
                found = api.explore(game="montezuma", from_demo=last, out=draft, seed=seed, **keys)
                draft.rename(out)
                print(f"{found.frames:,} frames searched, {found.polish_frames:,} polishing")
            demo, last = Demo.load(out), out
            print(f"{out}: {demo.score:,.0f} points in {demo.frames:,} frames", flush=True)
    assert last
    return last


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--levels", type=int, default=LEVELS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    make(options.folder, options.seed, options.levels)
