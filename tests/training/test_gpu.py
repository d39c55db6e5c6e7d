import os

import numpy as np
import pytest
import torch
from support import FIXTURES, TINY, metrics, refusal, run

from montezuma_backward import load_agent
from montezuma_backward.checkpoints.checkpoint import Checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ON_GPU = [*TINY, "device=cuda"]
SHORT = ["demo_until_score=100", "imitation.first_batches=5"]
KINDS = {
    "paper": ["preset=paper", "ppo.refresh_steps=4"],
    "guided": ["preset=guided", *SHORT],
    "long route": ["preset=long_route", *SHORT],
    "gauge": ["preset=guided", "policy.gauge=[0,0.1,0,1]", "policy.kind=gru", *SHORT],
    "more rooms": ["preset=guided", f"init_from={FIXTURES / 'guided-agent-1.pt'}", *SHORT],
    "continuous": [
        "env=MountainCarContinuous-v0",
        f"demo={FIXTURES / 'run-3' / 'demos' / '0.demo'}",
        "imitation.first_batches=5",
    ],
}


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("kind", ["feedforward", "gru"])
def test_a_run_moves_between_a_gpu_and_a_cpu(tmp_path, ranks, kind):
    keys = ("mixed_precision=true", f"policy.kind={kind}", "total_frames=2e3")
    folder = f"run_dir={tmp_path}"
    assert "on cuda" in run("train", *ON_GPU, *keys, folder, ranks=ranks, env=os.environ)
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run("train", folder, "device=cpu", "total_frames=3e3", env=no_gpu)
    assert "on cuda" in run("train", folder, "device=auto", "total_frames=4e3")
    assert metrics(tmp_path)[-1]["frames"] >= 4000
    assert all(row["approx_kl"] < 0.5 for row in metrics(tmp_path))


@pytest.mark.parametrize("mixed_precision", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_it_trains(tmp_path, kind, mixed_precision):
    keys = [*KINDS[kind], f"mixed_precision={mixed_precision}", "total_frames=3e3"]
    assert "on cuda" in run("train", *ON_GPU, *keys, f"run_dir={tmp_path}")
    assert all(row["skipped_share"] == 0 for row in metrics(tmp_path))
    assert load_agent(tmp_path).policy.device.type == "cpu"


@pytest.mark.slow
def test_solve_trains_on_it(tmp_path):
    keys = ["game=seaquest", "total_frames=1e5", "processes=1", "imitation.first_batches=5"]
    run("solve", *ON_GPU, *keys, "shorten=false", f"run_dir={tmp_path}")
    assert Checkpoint.load(tmp_path).config.device == "cuda"
    assert metrics(tmp_path)[-1]["skipped_share"] == 0


def test_an_agent_gives_the_cpus_probabilities(first_room):
    agent = load_agent(FIXTURES / "guided-agent-1.pt")
    seen = agent.simulator.replay(first_room).observations(np.arange(0, 600, 4))

    @torch.no_grad()
    def probabilities(policy):
        return policy(policy.pack(seen), policy.initial_hidden(len(seen))).logits.softmax(1).cpu()

    on_cpu = probabilities(agent.policy)
    torch.testing.assert_close(probabilities(agent.policy.cuda()), on_cpu, atol=0.01, rtol=0)


def test_a_batch_too_large_for_it_is_refused(tmp_path):
    keys = ["preset=paper", "ppo.rollout_steps=65536", "vector.envs_per_rank=64"]
    assert "memory on its GPU" in refusal("train", *ON_GPU, *keys, f"run_dir={tmp_path}")
