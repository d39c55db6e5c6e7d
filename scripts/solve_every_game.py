"""Run a tiny `solve` on every ALE game, or those named, and print how each one ends.

It fails if any ends in a traceback. A refusal that names its cause is no failure.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from montezuma_backward import api
from montezuma_backward.envs.atari.emulator import rom_checksums
from montezuma_backward.errors import UserError

# Small enough for a few seconds a game, and still both stages run.
TINY: dict[str, Any] = {
    "processes": 1,
    "vector.envs_per_rank": 2,
    "vector.workers": 0,
    "ppo.rollout_steps": 16,
    "imitation.first_batches": 1,
    "evaluation.episodes": 1,
    "device": "cpu",
}
UPDATES = 3


def stop_after_a_few_updates(row: dict[str, float]) -> None:
    if row.get("update", 0) >= UPDATES:
        raise api.Stop


def ending(game: str, frames: int) -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        keys: dict[str, Any] = TINY | {"game": game, "run_dir": folder, "total_frames": frames}
        try:
            result = api.solve(callbacks=[stop_after_a_few_updates], **keys)
        except UserError as error:
            return f"refused: {error}"
        except Exception:
            return f"failed: {traceback.format_exc()}"
    if result.demo_score is None:
        return "no demo"
    found = [field["address"] for field in result.game_config["tracking"]["fields"]]
    return f"a demo of {result.demo_score:,.10g} points; route bytes {found}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=sorted(rom_checksums()))
    parser.add_argument("--frames", type=int, default=30_000, help="the budget of each game")
    options, failures = parser.parse_args(), 0
    with ProcessPoolExecutor() as pool:
        endings = pool.map(ending, options.games, [options.frames] * len(options.games))
        for game, text in zip(options.games, endings, strict=True):
            print(f"{game}: {text}", flush=True)
            failures += text.startswith("failed")
    sys.exit(f"{failures} games failed." if failures else None)


if __name__ == "__main__":
    main()
