"""A run keeps to its frames, and to the machine's memory."""

import re

import pytest
from support import AGENT, Lock, latest, metrics, refusal, run

from montezuma_backward.runtime import memory


@pytest.fixture
def train(tmp_path):
    """Trains on episodes of a few frames, 64 frames to an update, and gives the rows."""
    Lock.demo().save(tmp_path / "lock.demo")

    def train(*arguments, **options):
        keys = ("env=support:Lock-v0", f"demo={tmp_path / 'lock.demo'}", f"run_dir={tmp_path}")
        sizes = ("vector.envs_per_rank=4", "vector.workers=0", "ppo.epochs=1", "ppo.minibatches=1")
        run("train", *keys, *sizes, *arguments, **options)
        return metrics(tmp_path)

    return train


@pytest.mark.parametrize(("budget", "share"), [(3000, 0.05), (3000, 0.5), (12_000, 0.2)])
def test_evaluation_takes_its_share_and_nothing_beyond_the_budget(train, tmp_path, budget, share):
    rows = train(f"total_frames={budget}", f"evaluation.share={share}", "evaluation.episodes=2")
    assert budget <= rows[-1]["frames"] < budget + 2
    evaluated = rows[-1]["frames"] - 64 * len(rows)
    assert evaluated == latest(tmp_path)["trainer"]["evaluation_frames"]
    assert evaluated == pytest.approx(share * budget, abs=64)
    assert "evaluation" in rows[-1]


def test_the_share_holds_over_a_resume_and_a_larger_one_is_not_made_up_for(train):
    first = len(train("total_frames=2000", "evaluation.share=0.1", "evaluation.episodes=2"))
    rows = train("total_frames=4000", "evaluation.share=0.3")
    assert 2000 - 64 * (len(rows) - first) == pytest.approx(0.3 * 2000, abs=128)


def test_a_budget_too_small_for_an_episode_is_kept(tmp_path):
    sizes = ("vector.envs_per_rank=4", "vector.workers=0", "evaluation.episodes=2")
    run("train", *sizes, f"init_from={AGENT}", "total_frames=100", f"run_dir={tmp_path}")
    (row,) = metrics(tmp_path)
    assert row["frames"] <= 100 + 256
    assert not {"initial_evaluation", "evaluation"} & set(row)


@pytest.mark.slow
def test_ranks_share_the_last_frames_of_the_budget(tmp_path):
    sizes = ("vector.envs_per_rank=2", "vector.workers=0", "evaluation.episodes=4")
    budget = ("total_frames=12000", "evaluation.share=0.6", f"run_dir={tmp_path}")
    run("train", *sizes, *budget, ranks=2)
    rows = metrics(tmp_path)
    assert 12_000 <= rows[-1]["frames"] <= 12_000 + 4 * 4
    assert 12_000 - 256 * len(rows) == pytest.approx(0.6 * 12_000, abs=256)
    assert "evaluation" in rows[-1]


@pytest.fixture
def two_gigabytes(tmp_path, monkeypatch):
    """A limit on the cgroup above this process's, as Slurm sets it."""
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "job" / "memory.max").write_text("2000000000\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    (tmp_path / "statm").write_text("0 50000 0")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)


@pytest.mark.parametrize(
    "keys",
    [
        "ppo.rollout_steps=65536",
        "vector.total_envs=1e6",
        "vector.envs_per_rank=4096 ppo.rollout_steps=1",
        "ppo.minibatches=1 ppo.rollout_steps=1024",  # the rollout alone would fit
        "evaluation.episodes=4096 evaluation.share=0.1",
        "imitation.batch_steps=65536 imitation.weight=1",
        "vector.workers=64",
    ],
)
def test_a_run_that_cannot_fit_is_refused_and_leaves_no_folder(two_gigabytes, tmp_path, keys):
    line = refusal("train", *keys.split(), cwd=tmp_path)
    assert re.search(r"needs about [\d,.]+ GB of memory, and this machine allows 2.0 GB", line)
    assert keys.split("=")[0] in line
    assert not (tmp_path / "runs").exists()


def test_more_evaluating_processes_than_fit_are_refused(two_gigabytes, tmp_path):
    line = refusal("evaluate", f"checkpoint={AGENT}", "processes=100", cwd=tmp_path)
    assert "processes=100 needs about" in line
    assert not (tmp_path / "evaluations").exists()


def test_a_limit_of_the_first_cgroup_version_counts_too(two_gigabytes, tmp_path):
    (tmp_path / "memory").mkdir()
    (tmp_path / "memory" / "memory.limit_in_bytes").write_text("12345\n")
    (tmp_path / "cgroup").write_text("4:memory:/out/of/sight\n3:cpu:/\n")
    assert memory.host_bytes() == 12345
