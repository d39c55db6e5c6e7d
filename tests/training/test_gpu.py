import os

import pytest
import torch
from support import TINY, metrics, run


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("kind", ["feedforward", "gru"])
def test_a_run_on_a_gpu_resumes_on_a_cpu(tmp_path, ranks, kind):
    on_gpu = ("device=cuda", "mixed_precision=true", f"policy.kind={kind}", "total_frames=2e3")
    assert "on cuda" in run(
        "train", *TINY, *on_gpu, f"run_dir={tmp_path}", ranks=ranks, env=os.environ
    )
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run("train", f"run_dir={tmp_path}", "device=cpu", "total_frames=3e3", env=no_gpu)
    assert metrics(tmp_path)[-1]["frames"] >= 3000
    assert all(row["approx_kl"] < 0.5 for row in metrics(tmp_path))
