import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from montezuma_backward.errors import UserError
from montezuma_backward.search import store
from montezuma_backward.search.archive import Archive, best_entries
from montezuma_backward.search.cells import RamCells
from montezuma_backward.search.config import SearchConfig
from montezuma_backward.search.entries import Entry, Safety, Trajectory
from montezuma_backward.search.rollouts import CellVisit, RolloutResult
from montezuma_backward.search.selection import selection_probabilities


def new_archive(max_bytes=10**9):
    fields = [{"name": "bag", "address": 0, "role": "area", "treasured": True}]
    cells = RamCells(SearchConfig(cells="ram", fields=[*fields, {"name": "x", "address": 1}]))
    return Archive(Entry(b"\0\0\0", b"start", Trajectory(None, b""), 0.0), cells, 0.3, max_bytes)


def visit(archive, start, actions, cell, reward=0.0, in_danger=False, state=b"state"):
    result = RolloutResult(
        [CellVisit(cell, len(actions), reward, state, in_danger)], len(actions), False
    )
    (entry,) = found = start.children(actions, result)
    archive.add(start, found)
    return entry


def test_the_better_way_is_safer_then_richer_then_simpler():
    archive, cell = new_archive(), b"\0\0\1"
    start = archive.entries[0]
    for actions, reward, in_danger, is_better in [
        (b"\1\2\1\2", 5, True, True),
        (b"\1\2\1\2", 0, False, True),
        (b"\1", 9, True, False),
        (b"\1" * 6, 0, False, True),
        (b"\1" * 7, 0, False, False),
        (b"\1" * 50, 1, False, True),
    ]:
        entry = visit(archive, start, actions, cell, reward, in_danger)
        assert (archive.entries[1] is entry) == is_better
    assert archive.best.score == 9


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), max_size=40), st.integers(0, 3))
def test_a_cell_keeps_its_best_scores_and_only_its_best_once_regrouped(arrivals, runners_up):
    archive, cells = new_archive(), new_archive()._cells
    start = archive.entries[0]
    archive.regroup(cells, runners_up)
    for place, score in arrivals:
        visit(archive, start, b"\1", bytes([0, 1, place]), score)
    assert archive._probabilities().sum() == pytest.approx(1)
    for kept in (1 + runners_up, 1):
        for place in range(3):
            scores = sorted({score for at, score in arrivals if at == place})
            held = [e.score for e in archive.entries if e.cell == bytes([0, 1, place])]
            assert sorted(held) == scores[-kept:]
        archive.regroup(cells)


def test_a_way_is_doubted_after_a_quick_loss_unless_play_from_it_has_survived():
    entry = Entry(b"\0", b"", Trajectory(None, b""), 0.0, safety=Safety.UNTESTED)
    seen = []
    for in_danger in (True, False, True):
        entry.children(b"\0", RolloutResult([], 0, in_danger))
        seen.append(entry.safety)
    assert seen == [Safety.DOUBTFUL, Safety.SAFE, Safety.SAFE]


def test_the_end_of_the_game_can_be_the_best_but_is_never_returned_to():
    archive = new_archive()
    won = visit(archive, archive.entries[0], b"\1", b"\0\0\1", 1, state=b"")
    assert (archive.best, len(archive.entries)) == (won, 1)


COLUMNS = st.lists(st.tuples(*[st.integers(0, 10**6)] * 3), min_size=1, max_size=30)


@given(COLUMNS, st.floats(0, 0.9))
def test_scores_never_take_more_than_their_share_from_any_cell(rows, share):
    scores, areas, visits = np.array(rows).T
    stages, areas = np.zeros_like(scores), areas % 3
    with_scores = selection_probabilities(stages, scores, areas, visits, visits, share)
    without = selection_probabilities(stages, 0 * scores, areas, visits, visits, 0)
    assert with_scores.sum() == pytest.approx(1)
    assert (with_scores >= (1 - share) * without * (1 - 1e-9)).all()
    assert (without > 0).all()


def test_a_new_area_and_a_later_stage_come_first():
    zeros, visits = np.zeros(100, int), np.full(100, 20)
    last = np.arange(100) == 99
    assert selection_probabilities(zeros, zeros, last * 1, visits, visits, 0)[99] > 0.5
    assert selection_probabilities(last * 1, zeros, last * 1, visits, visits, 0.3)[99] > 0.99


def test_a_known_area_comes_first_again_when_the_best_score_has_only_just_reached_it():
    zeros, visits, recent = np.zeros(100, int), np.full(100, 20), np.full(100, 2)
    last = np.arange(100) == 99
    assert selection_probabilities(zeros, zeros, last * 1, visits, recent, 1)[99] > 0.6


def test_a_cell_that_kept_its_treasure_is_tried_more_than_one_that_sold_it():
    archive, random = new_archive(), np.random.default_rng(0)
    kept = visit(archive, archive.entries[0], b"\1", b"\0\3\0")
    sold = visit(archive, kept, b"\1", b"\0\1\0", reward=300)
    visit(archive, sold, b"\1", archive.entries[0].cell)  # so that both have been tried
    chosen = archive.choose(1000, random)
    assert chosen.count(kept) > 1.3 * chosen.count(sold) > 0


def grown(archive, count, random, state_bytes=5):
    for start in archive.choose(count, random):
        actions = random.bytes(random.integers(1, 50))
        cell = b"\0" + random.bytes(2)
        visit(archive, start, actions, cell, random.integers(2), False, random.bytes(state_bytes))
    archive.keep_to_limit()


def test_the_archive_really_stays_within_its_memory():
    archive, random = new_archive(10**6), np.random.default_rng(0)
    grown(archive, 1, random)
    tracemalloc.start()
    sizes = []
    for _ in range(100):
        grown(archive, 32, random, 400)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert 0.4e6 < max(sizes) <= 1e6
    assert archive.best.score >= max(entry.score for entry in archive.entries) > 10


@given(st.integers(0, 10**6), st.integers(0, 6))
def test_a_saved_search_comes_back_whole(tmp_path_factory, seed, rounds):
    identity = {"seed": seed, "search.by_score": True}

    def contents(archive):
        return [
            (
                e.cell,
                e.state,
                e.trajectory.actions_from_start(),
                e.rank_overall,
                e.safety,
                e.useful_steps,
            )
            for e in (archive.best, *archive.entries, *archive.choose(9, np.random.default_rng(0)))
        ]

    path, record = tmp_path_factory.mktemp("search") / "a", store.Record(identity, 5, 1.5)
    archive, loaded, random = new_archive(), new_archive(), np.random.default_rng(seed)
    for _ in range(rounds):
        grown(archive, 5, random)
    store.save(path, record, archive)
    assert store.load(path, loaded, identity) == record
    assert contents(loaded) == contents(archive)
    with pytest.raises(UserError, match="another seed"):
        store.load(path, loaded, {"seed": -1})
    path.write_bytes(path.read_bytes()[: seed % path.stat().st_size])
    with pytest.raises(UserError, match="damaged"):
        store.load(path, loaded, {"seed": seed})


def test_further_demos_are_the_best_that_differ_before_their_last_reward():
    archive = new_archive()
    trunk = visit(archive, archive.entries[0], b"\1" * 40, b"\0\0\1", 1)
    best = visit(archive, trunk, b"\2" * 10, b"\0\0\2", 5)
    visit(archive, best, b"\3" * 50, b"\0\0\3")  # differs only in an idle tail
    visit(archive, trunk, b"\3", b"\0\0\4", 4)  # hardly differs
    visit(archive, trunk, b"\2" * 9, b"\0\0\6", 3)  # an earlier moment of the best's rollout
    other = visit(archive, trunk, b"\4" * 20, b"\0\0\5", 2)
    assert best_entries(archive, 5) == [best, other]
