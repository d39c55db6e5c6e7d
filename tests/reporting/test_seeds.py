"""Runs that differ only in seed, in `report` and `evaluate`."""

import csv

import numpy as np
import pytest
from support import KEYS, metrics, run

from montezuma_backward import api
from montezuma_backward.evaluation.results import across_seeds, bootstrap_interval
from montezuma_backward.reporting.curves import Curve, mean_curve


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for name, seed, clip in (("a", 0, 0.2), ("b", 1, 0.2), ("=c", 2, 0.1)):
        api.train(
            **KEYS,
            run_dir=folder / name,
            seed=seed,
            ppo={"clip": clip},
            total_frames=700,
            video_every=seed + 100,
        )
    return folder


def test_the_bootstrap_interval_of_many_seeds_is_the_normal_one():
    values = np.random.default_rng(0).normal(5, 2, 100)
    half = 1.96 * values.std() / 10
    expected = [values.mean() - half, values.mean() + half]
    assert bootstrap_interval(values) == pytest.approx(expected, abs=0.03)


def test_curves_are_averaged_only_where_all_have_values():
    long, short = (
        Curve(*np.array(points, float).T) for points in ([(0, 0), (10, 10)], [(2, 0), (6, 0)])
    )
    x, y, band = mean_curve([long, short])
    assert (x.tolist(), y.tolist(), band.tolist()) == ([2, 6], [1, 3], [[0, 2], [0, 6]])
    assert not len(mean_curve([long, Curve(np.zeros(0), np.zeros(0))]).x)


def test_a_row_across_seeds_counts_each_seed_once_and_keeps_protocols_apart():
    def result(seed, scores, protocol="sticky"):
        training = {"seed": seed, "demo": {}}
        figures = {"scores": scores, "mean": np.mean(scores), "share_at_demo_score": 0}
        return {"game": "", "protocol": protocol, "departures": [], "training": training} | figures

    results = [result(0, [0, 2]), result(1, [7, 7]), result(1, [9, 9]), result(2, [5], "noops")]
    (row,) = across_seeds("abcd", ["same"] * 4, results)
    assert (row["agents"], row["mean"], row["ci95"]) == (["a", "b"], 4, [1, 7])


def test_evaluate_takes_a_sweep_and_adds_that_row(sweep, tmp_path):
    keys = {"episodes": 1, "max_episode_frames": 8, "video": False}
    result = api.evaluate(checkpoint=sweep, out=tmp_path, **keys)
    assert (len(result.evaluations), result.across_seeds[0]["seeds"]) == (3, [0, 1])
    assert "Across 2 seeds (bootstrap): a; b" in (tmp_path / "comparison.md").read_text()


def test_the_page_and_the_csv_have_the_mean_and_its_band(sweep, tmp_path):
    run("report", sweep, "--episodes", "0", cwd=tmp_path)
    assert (
        "is the mean of a; b, which differ only in seed" in (tmp_path / "report.html").read_text()
    )
    run("report", sweep, "--out", tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "value_loss"]
    assert {row["run"] for row in rows} == {"a", "b", "'=c", "a and others: 2 seeds"}
    a, b = (np.array([row["value_loss"] for row in metrics(sweep / name)]) for name in "ab")
    assert [float(row["value"]) for row in rows if row["run"] == "a"] == a.tolist()
    band = [
        [float(row[k]) for k in ("low", "value", "high")] for row in rows if row["seeds"] == "2"
    ]
    np.testing.assert_allclose(
        band, np.transpose([np.minimum(a, b), (a + b) / 2, np.maximum(a, b)])
    )
