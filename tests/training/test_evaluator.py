from types import SimpleNamespace

import pytest

from montezuma_backward.config import TrainConfig
from montezuma_backward.training.evaluator import Evaluator


@pytest.mark.parametrize(
    ("evaluation_frames", "due_at"), [(0, 900_000), (40_000, 940_000), (250_000, 975_000)]
)
def test_the_final_agent_is_scored_even_after_an_evaluation_has_overrun(evaluation_frames, due_at):
    config = TrainConfig(game="skiing", total_frames=1_000_000, evaluation={"share": 0.1})
    parts = SimpleNamespace(policy=None, config=config, demos=[SimpleNamespace(frames=2000)])
    evaluator = Evaluator(SimpleNamespace(count=16), parts, SimpleNamespace(size=1))
    due = [
        evaluator.is_last_due(SimpleNamespace(frames=at, evaluation_frames=evaluation_frames), 0)
        for at in (due_at - 1, due_at + 1)
    ]
    assert due == [False, True]
