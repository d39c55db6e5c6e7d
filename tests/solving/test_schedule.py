"""How `solve` spends its budget, and what it tries next."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from montezuma_backward.search.survey import Survey
from montezuma_backward.solving.config import SolveConfig
from montezuma_backward.solving.folder import Round, State
from montezuma_backward.solving.schedule import (
    Budget,
    Plan,
    Spent,
    next_plan,
    route_keys,
)


def round_ends(budget):
    ends = [0.0]
    while ends[-1] < 1:
        began = Spent(round(ends[-1] * (budget.frames or 0)), ends[-1] * (budget.seconds or 0))
        ends.append(budget.round_end(began))
    return ends[1:]


@pytest.mark.parametrize(
    ("budget", "ends"),
    [
        (Budget(20_000_000, None), [0.35, 0.6, 0.8, 1]),
        (Budget(5_000_000, None), [0.35, 1]),
        (Budget(3_000_000, None), [1]),
        (Budget(None, 3600), [0.35, 0.6, 0.8, 1]),
        (Budget(20_000_000, 100), [1]),
    ],
)
def test_a_small_budget_has_fewer_rounds(budget, ends):
    assert round_ends(budget) == ends


@given(st.integers(1, 10**10), st.floats(0, 0.99))
def test_a_round_ends_after_it_begins_and_its_stage_has_a_budget(frames, share):
    budget, began = Budget(frames, None), Spent(int(share * frames))
    end = budget.round_end(began)
    assert budget.share(began) < end <= 1
    keys = budget.stage_keys(end - budget.share(began))
    assert 1 <= keys["total_frames"] <= frames - began.frames
    assert keys["max_minutes"] is None


def test_a_failure_grows_dearer():
    keys = [route_keys(share, has_lives=False) for share in (0, 0.5, 1, 3)]
    assert keys == [{"reward.failure": cost} for cost in (0.5, 1.25, 2, 2)]


@pytest.mark.parametrize(
    ("spent", "next_lives", "stall"), [(0, 0, 0), (0.5, 0.35, 1.75), (3, 0.7, 3.5)]
)
def test_spare_lives_count_only_after_the_first_round(spent, next_lives, stall):
    keys = route_keys(spent, has_lives=True)
    assert (keys["tracking.next_life_share"], keys["reward.stall"]) == (next_lives, stall)


@pytest.mark.parametrize(
    ("last", "score", "before", "demo", "plan"),
    [
        (Plan("on", True), 300, None, 1000, Plan(None, True)),
        (Plan(None, True), 700, 300, 1000, Plan("on", True)),
        (Plan(None, True), 1000, 300, 1000, Plan("on", True)),
        (Plan("on", True), 900, 900, 1000, Plan("on", True)),
        (Plan("on", False), 900, 900, 1000, Plan("on", True)),
        (Plan("on", True), 27, None, 22, Plan("on", False)),
        (Plan(None, True), 310, 300, 1000, Plan("anew", True)),
        (Plan("anew", True), 310, 300, 1000, Plan(None, False)),
        (Plan(None, False), 310, 300, 1000, Plan(None, True)),
        (Plan("on", False), -6000, -9000, -5000, Plan("on", False)),
        (Plan("on", True), None, None, 1000, Plan(None, True)),
    ],
)
def test_what_helps_is_kept_and_what_does_not_is_changed(last, score, before, demo, plan):
    assert next_plan(last, score, before, demo, learnable=2) == plan


@pytest.mark.parametrize(
    ("budget", "spent", "frames"),
    [
        (Budget(20_000_000, None), Spent(12_000_000, 5), 4000),
        (Budget(None, 100), Spent(2_000_000, 25), 3000),
        (Budget(20_000_000, 100), Spent(2_000_000, 50), 1000),
        (Budget(1_000_000, None), Spent(2_000_000, 50), 0),
    ],
)
def test_what_can_be_learned_follows_the_nearer_limit(budget, spent, frames):
    assert budget.learnable_frames(spent) == frames


@pytest.mark.parametrize(
    ("learnable", "is_dead_end", "search"),
    [
        (0.4, False, None),
        (0.6, False, "on"),
        (2, False, "on"),
        (1, True, "on"),
        (2, True, "branch"),
    ],
)
def test_a_search_needs_frames_left_to_learn_what_it_finds(learnable, is_dead_end, search):
    for before in (300, 900):
        assert next_plan(Plan(), 900, before, 1000, learnable, is_dead_end) == Plan(search, True)


@pytest.mark.parametrize(
    ("starved", "given", "is_dead_end"),
    [(1, None, True), (0, None, False), (1, "own.demo", False)],
)
def test_a_found_demo_whose_search_starves_is_a_dead_end(starved, given, is_dead_end):
    state = State(
        config=SolveConfig(game="venture", demo=given),
        survey=Survey(starved=starved),
    )
    assert state.is_dead_end == is_dead_end


def test_a_branch_is_searched_on_before_it_is_left_again():
    assert next_plan(Plan("branch"), 900, None, 1000, 2, is_dead_end=True) == Plan("on")


@pytest.mark.parametrize(("demo_score", "search"), [(1000, "anew"), (5000, None)])
def test_a_new_route_gets_a_second_round_before_another_is_sought(demo_score, search):
    rounds = [
        Round(plan=Plan(), began=Spent(), demo_score=demo, score=300) for demo in (1000, demo_score)
    ]
    before = State.model_construct(rounds=rounds).score_to_beat
    assert next_plan(Plan(), 300, before, demo_score, 2) == Plan(search, follows_route=True)
