"""Kill a training run at random moments, then check that it still learns Montezuma's first room."""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.runtime.launcher import python_command

LIFE_SECONDS = (1, 20)
SAVE_WAIT_SECONDS = 10
MID_SAVE_SHARE = 0.2
NEEDED_SHARE = 0.9


def kill_once(argv: list[str], folder: RunFolder, dice: random.Random) -> str:
    """Returns what the job was doing."""
    began = time.time()
    job = psutil.Popen(argv, stdout=subprocess.DEVNULL)
    time.sleep(dice.uniform(*LIFE_SECONDS))
    if dice.random() < MID_SAVE_SHARE:  # a random moment would seldom hit one
        deadline = time.monotonic() + SAVE_WAIT_SECONDS
        while time.monotonic() < deadline and not saving(folder, began):
            time.sleep(0.001)
    if job.poll() is not None:
        sys.exit(f"The job ended by itself, with exit code {job.returncode}.")
    family = [job, *job.children(recursive=True)]
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(family, timeout=5)
    if saving(folder, began):
        return "saving"
    trained = folder.metrics.exists() and folder.metrics.stat().st_mtime > began
    return "training" if trained else "starting"


def saving(folder: RunFolder, since: float) -> bool:
    with suppress(FileNotFoundError):
        return any(p.stat().st_mtime > since for p in folder.latest.parent.glob(".*.partial"))
    return False


def soak(folder: RunFolder, kills: int, ranks: int | None, seed: int) -> bool:
    python, dice, moments = [*python_command(ranks), "-m"], random.Random(seed), Counter[str]()
    train = [*python, "montezuma_backward.train", f"run_dir={folder.path}", f"seed={seed}"]
    train += ["checkpoint_minutes=0.05", "total_frames=8e6"]
    for kill in range(1, kills + 1):
        moments[kill_once(train, folder, dice)] += 1
        print(f"Kill {kill} of {kills}: {dict(moments)}", flush=True)
    subprocess.run([*train, "stop_when_mastered=true"], check=True)
    evaluate = [*python, "montezuma_backward.evaluate", f"checkpoint={folder.path}"]
    subprocess.run([*evaluate, "stop_at_score=400", f"out={folder.path}"], check=True)

    rows = [json.loads(line) for line in folder.metrics.read_bytes().splitlines()]
    whole = [row["update"] for row in rows] == list(range(1, len(rows) + 1))
    whole &= all(a["frames"] < b["frames"] for a, b in pairwise(rows))
    share = json.loads((folder.path / "results.json").read_bytes())["share_at_demo_score"]
    print(f"Killed while: {dict(moments)}. Metrics whole: {whole}. Reaches 400: {share:.0%}.")
    return whole and share >= NEEDED_SHARE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_dir", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--ranks", type=int, help="run under mpirun")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sys.exit(not soak(RunFolder(options.run_dir), options.kills, options.ranks, options.seed))
