from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from montezuma_backward.config import TrainConfig
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.evaluator import Evaluator
from montezuma_backward.training.state import TrainingState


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


def play_rounds_of(lengths, monkeypatch):
    """Each round's episodes last the next of those numbers of frames."""

    def steps(_, count, random, records):
        frames = next(lengths)
        yield from [1000 * count] * (frames // 1000 - 1)
        records += [SimpleNamespace(frames=frames)] * count
        yield 1000 * count

    monkeypatch.setattr(Evaluator, "_steps", steps)


@pytest.mark.parametrize(("left", "episodes"), [(110_000, 1), (550_000, 5)])
def test_the_final_agent_is_scored_however_much_longer_it_plays(monkeypatch, left, episodes):
    play_rounds_of(repeat(108_000), monkeypatch)
    config = TrainConfig(game="montezuma", total_frames=48_000_000, evaluation={"share": 0.03})
    parts = SimpleNamespace(policy=None, config=config, demos=[SimpleNamespace(frames=2000)])
    state = TrainingState(1, config.total_frames - left, 0.0, evaluation_episode_frames=10_000)
    played = Evaluator(SimpleNamespace(count=16), parts, World()).run(state, bool, last=True)
    assert (len(played), state.frames) == (episodes, config.total_frames)


def test_a_short_first_episode_does_not_leave_the_final_agent_with_one_score(monkeypatch):
    play_rounds_of(chain([4000], repeat(10_000)), monkeypatch)
    config = TrainConfig(game="hero", total_frames=4_000_000, evaluation={"share": 0.05})
    parts = SimpleNamespace(policy=None, config=config, demos=[SimpleNamespace(frames=9000)])
    state = TrainingState(1, config.total_frames - 104_000, 0.0)
    played = Evaluator(SimpleNamespace(count=16), parts, World()).run(state, bool, last=True)
    assert sum(record.frames for record in played) == 104_000
