"""Where the time of a training frame goes, on one core."""

import io
import os
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from typing import Any


def _time_calls(owner: type, method: str, totals: Counter[str]) -> None:
    plain = getattr(owner, method)

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter_ns()
        result = plain(*arguments)
        totals[f"{owner.__name__}.{method}"] += time.perf_counter_ns() - began
        return result

    setattr(owner, method, timed)


def microseconds_per_frame(seconds: float, **keys: Any) -> dict[str, float]:
    """Trains with those keys. Call it in a process of its own: it patches classes."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    from montezuma_backward import api
    from montezuma_backward.algorithms.ppo import PPO
    from montezuma_backward.envs.atari.steps import AtariSteps, Screens
    from montezuma_backward.envs.vector import VectorEnv
    from montezuma_backward.training.collector import Collector

    spent: Counter[str] = Counter()
    for owner, method in (
        (AtariSteps, "emulate"),
        (Screens, "keep"),
        (Screens, "image"),
        (VectorEnv, "step"),
        (Collector, "collect"),
        (PPO, "update"),
    ):
        _time_calls(owner, method, spent)
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        outcome = api.train(run_dir=folder, device="cpu", max_minutes=seconds / 60, **keys)
    screens = spent["Screens.keep"] + spent["Screens.image"]
    parts = {
        "emulation": spent["AtariSteps.emulate"] - screens,
        "grey, pooling and resizing": screens,
        "stacking, episode rules and resets": spent["VectorEnv.step"] - spent["AtariSteps.emulate"],
        "choosing actions": spent["Collector.collect"] - spent["VectorEnv.step"],
        "PPO updates": spent["PPO.update"],
    }
    parts["curriculum, metrics and display"] = round(1e9 * outcome.seconds) - sum(parts.values())
    return {name: nanoseconds / 1000 / outcome.frames for name, nanoseconds in parts.items()}
