"""Summarise played episodes, with all that is needed to repeat them."""

import io
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import MAX_EPISODE_FRAMES, EvaluateConfig
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.evaluation.episodes import Episode

_RESAMPLES = 10_000


class EvaluateResult(dict[str, Any]):
    """What `results.json` holds, or for several evaluations `comparison.json`.

    Its keys are attributes too, and `out` is the folder of that file.
    """

    out: Path

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"This result has {', '.join(self)}, but no {name}.")
        return self[name]


def bootstrap_interval(values: np.ndarray) -> np.ndarray:
    """The 95% percentile interval of the mean over the first axis, as [..., (low, high)]."""
    picks = np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))
    return np.moveaxis(np.percentile(values[picks].mean(axis=1), [2.5, 97.5], axis=0), 0, -1)


def seed_groups(experiments: Sequence[Hashable], seeds: Sequence[int]) -> list[list[int]]:
    """The indices of runs that differ only in seed. A seed that comes again is left alone."""
    groups: dict[Hashable, dict[int, int]] = {}
    for index, (experiment, seed) in enumerate(zip(experiments, seeds, strict=True)):
        key = index if seed in groups.get(experiment, ()) else experiment
        groups.setdefault(key, {})[seed] = index
    return [list(group.values()) for group in groups.values()]


def across_seeds(
    names: Sequence[str], experiments: Sequence[str], results: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """For each protocol and set of runs that differ only in seed, the mean of their means."""
    kinds = [(e, result["protocol"]) for e, result in zip(experiments, results, strict=True)]
    rows = []
    for group in seed_groups(kinds, [result["training"]["seed"] for result in results]):
        if len(group) > 1:
            own = [results[index] for index in group]
            means, shares = (
                np.array([r[key] for r in own]) for key in ("mean", "share_at_demo_score")
            )
            rates = np.array([r["success_rate"] for r in own if "success_rate" in r])
            rows.append(
                {key: own[0][key] for key in ("game", "protocol", "departures")}
                | {
                    "agents": [names[index] for index in group],
                    "seeds": [result["training"]["seed"] for result in own],
                    "mean": float(means.mean()),
                    "ci95": bootstrap_interval(means).tolist(),
                    "share_at_demo_score": float(shares.mean()),
                    "share_ci95": bootstrap_interval(shares).tolist(),
                    "training": {"demo": own[0]["training"]["demo"]},
                    "scores": [score for result in own for score in result["scores"]],
                }
            )
            if len(rates) == len(own):
                rows[-1]["success_rate"] = float(rates.mean())
                rows[-1]["success_ci95"] = bootstrap_interval(rates).tolist()
    return rows


def mean_interval(scores: Sequence[float]) -> list[float] | None:
    """Student's 95% interval for the mean, as [low, high]. One score has none."""
    if len(scores) < 2:
        return None
    from scipy import stats  # slow to import

    half = stats.t.ppf(0.975, len(scores) - 1) * np.std(scores, ddof=1) / np.sqrt(len(scores))
    return [float(np.mean(scores) - half), float(np.mean(scores) + half)]


def departures(config: EvaluateConfig) -> list[str]:
    """The settings that make this something other than the named protocol."""
    standard = {
        "max_episode_frames": MAX_EPISODE_FRAMES,
        "max_frames_without_reward": None,
        "end_on_life_loss": False,
        "stop_at_score": None,
    }
    return [
        f"{key}={getattr(config, key)}" for key in standard if getattr(config, key) != standard[key]
    ]


def _wilson_interval(count: int, total: int) -> list[float]:
    from scipy import stats

    return list(stats.binomtest(count, total).proportion_ci(method="wilson"))


def _successes(episodes: Sequence[Episode]) -> dict[str, Any]:
    successes = [bool(episode.success) for episode in episodes]
    return {
        "success_rate": sum(successes) / len(successes),
        "success_ci95": _wilson_interval(sum(successes), len(successes)),
        "successes": successes,
    }


def summarise(
    episodes: Sequence[Episode], config: EvaluateConfig, checkpoint: Checkpoint
) -> EvaluateResult:
    scores = [episode.score for episode in episodes]
    matched = sum(score >= checkpoint.demo["score"] for score in scores)
    return EvaluateResult(
        {
            "game": checkpoint.config.game,
            "protocol": config.protocol,
            "departures": departures(config),
            "mean": float(np.mean(scores)),
            "ci95": mean_interval(scores),
            "share_at_demo_score": matched / len(scores),
            "share_ci95": _wilson_interval(matched, len(scores)),
            **(_successes(episodes) if checkpoint.goal else {}),
            "seed": config.seed,
            "checkpoint": config.checkpoint,
            "ale_version": None,
            **simulator_for(checkpoint.config).versions(),
            "training": {
                "preset": checkpoint.config.preset,
                "seed": checkpoint.config.seed,
                "frames": checkpoint.frames,
                "seconds": checkpoint.seconds,
                "demo": checkpoint.demo,
            },
            "scores": scores,
            "frames": [episode.frames for episode in episodes],
            **({} if episodes[0].levels is None else {"levels": [e.levels for e in episodes]}),
            "endings": [episode.ending for episode in episodes],
        }
    )


def mean_text(results: dict[str, Any]) -> str:
    """With its interval, to as many places as its size calls for."""
    places = 1 if abs(results["training"]["demo"]["score"]) >= 10 else 3
    mean, *ends = (f"{x:,.{places}f}" for x in (results["mean"], *(results["ci95"] or ())))
    return f"{mean} ({' to '.join(ends)})" if ends else mean


def _protocol_text(results: dict[str, Any]) -> str:
    return " with ".join(filter(None, [results["protocol"], " ".join(results["departures"])]))


def _share_text(results: dict[str, Any]) -> str:
    return "{:.0%} ({:.0%} to {:.0%})".format(
        results["share_at_demo_score"], *results["share_ci95"]
    )


def success_text(results: dict[str, Any]) -> str:
    if "success_rate" not in results:
        return ""
    return "{:.0%} ({:.0%} to {:.0%})".format(results["success_rate"], *results["success_ci95"])


def describe(results: dict[str, Any]) -> str:
    count, demo_score = len(results["scores"]), results["training"]["demo"]["score"]
    lines = [
        f"{results['game']}, protocol {_protocol_text(results)}, episodes: {count}",
        f"Mean score (95% interval): {mean_text(results)}",
        f"At the demo's {demo_score:,.10g} or above: {_share_text(results)}",
    ]
    if success := success_text(results):
        lines += [f"Success: {success}"]
    if any(levels := results.get("levels", ())):
        lines += [f"Finished a level: {np.count_nonzero(levels)} of {count}; most: {max(levels)}"]
    if endless := results["endings"].count("endless_reward"):
        lines += [f"Ended, without its points, at a bug that pays for ever: {endless} of {count}"]
    return "\n".join(lines)


def comparison(
    names: Sequence[str], each: Sequence[dict[str, Any]], pooled: Sequence[dict[str, Any]]
) -> str:
    """A Markdown table, whose last rows are those across seeds."""
    labels = [
        f"Across {len(row['seeds'])} seeds (bootstrap): {'; '.join(row['agents'])}"
        for row in pooled
    ]
    heads = ("Agent", "Protocol", "Episodes", "Mean (95% interval)", "Demo", "At or above it")
    rated = any(map(success_text, each))
    table = Table(*heads, *["Success"] * rated, box=box.MARKDOWN)
    for name, results in zip([*names, *labels], [*each, *pooled], strict=True):
        cells = (name.replace("|", "\\|"), _protocol_text(results), str(len(results["scores"])))
        demo_score = f"{results['training']['demo']['score']:,.10g}"
        figures = [mean_text(results), demo_score, _share_text(results)]
        table.add_row(*map(Text, (*cells, *figures, *[success_text(results)] * rated)))
    Console(file=(text := io.StringIO()), width=10_000, color_system=None).print(table)
    return text.getvalue().strip() + "\n"
