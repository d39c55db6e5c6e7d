from types import SimpleNamespace

from montezuma_backward.search import starvation
from montezuma_backward.search.store import Record
from montezuma_backward.search.survey import Survey


def levels(scores, survey):
    """How far the survey has widened after each 100,000 frames, with no new cells."""
    record, seen = Record({}), []
    for score in scores:
        record.frames += 100_000
        best = SimpleNamespace(score=score, useful_steps=1)
        starvation.notice(SimpleNamespace(best=best, cell_count=50), record, survey)
        seen.append(survey.starved)
    return seen


def test_small_gains_widen_the_cells_and_a_real_one_narrows_them(capsys):
    assert levels([1000, 1010, 1020, 2000, 2000], Survey()) == [0, 1, 2, 0, 1]
    assert not capsys.readouterr().err


def test_it_warns_once_when_nothing_is_left_to_try(capsys):
    levels([1000] * 8, Survey())
    assert capsys.readouterr().err.count("Its best play has 1,000 points") == 1
