"""Several starting points in one demo, each with a reward as its goal."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from montezuma_backward import ReplayResetEnv, ResetManager
from montezuma_backward.config import CurriculumConfig
from montezuma_backward.curriculum.segments import MAX_SEGMENTS, MIN_SEGMENT_FRAMES, cuts
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.episodes import EpisodeRecord

CONFIG = CurriculumConfig(start_rule="segments", window_frames=64, min_episodes=16)
REWARDS, LAST_START = [300, 310, 901, 1500, 2001], 2000
FRAMES = np.arange(0, LAST_START + 1, 4)


def new_manager():
    return ResetManager(LAST_START, CONFIG, reward_frames=[REWARDS])


def play(manager, random, updates, wall=-1):
    """An agent that passes everything but the frame `wall`. Returns the frames that it played."""
    played = 0
    for _ in range(updates):
        records = []
        for start, goal in (manager.rules[0].sample_with_goal(FRAMES, random) for _ in range(32)):
            end = goal or REWARDS[-1]
            assert start < end
            won = not start <= wall < end
            frames, reason = (end - start, "goal") if won else (wall - start + 1, "life_lost")
            records.append(EpisodeRecord(start, frames, 0, won, reason, goal_frame=goal))
        manager.update(records)
        played += sum(record.frames for record in records)
        if manager.complete:
            break
    return played


@given(st.sets(st.integers(1, 20_000), min_size=1).map(sorted))
def test_cuts_are_rewards_and_leave_no_short_segment(rewards):
    chosen = cuts(rewards, rewards[-1] - 1)
    assert set(chosen) <= set(rewards[:-1]) and len(chosen) < MAX_SEGMENTS
    lengths = [b - a for a, b in pairwise([0, *chosen, rewards[-1]])]
    assert not chosen or min(lengths) >= MIN_SEGMENT_FRAMES


def test_learned_segments_join_until_one_is_the_whole_demo():
    manager = new_manager()
    assert [s.goal_frame for s in manager.rules[0].segments] == [300, 901, 1500, None]
    play(manager, np.random.default_rng(0), 500)
    assert manager.complete and manager.starting_point == 0
    assert manager.metrics()["segments"] == 1


def test_a_place_that_is_never_passed_holds_back_only_its_own_segment():
    manager = new_manager()
    play(manager, np.random.default_rng(0), 300, wall=1700)
    before, blocked = manager.rules[0].segments
    assert (before.goal_frame, before.rule.complete) == (1500, True)
    assert 1700 < blocked.rule.starting_point == manager.starting_point < 1900
    assert not manager.complete


def test_a_near_goal_from_the_games_start_is_no_mastery():
    manager = new_manager()
    manager.starting_point = 0
    manager.update([EpisodeRecord(0, 300, 100, True, "goal", goal_frame=300)] * 200)
    assert manager.power_on_rate is None and not manager.complete


@given(st.integers(0, 2**32), st.integers(0, 12))
def test_a_loaded_state_goes_on_alike_and_forgetting_keeps_every_starting_point(seed, updates):
    manager, loaded = new_manager(), new_manager()
    play(manager, np.random.default_rng(seed), updates, wall=600)
    loaded.load_state_dict(manager.state_dict())
    for each in manager, loaded:
        play(each, np.random.default_rng(seed + 1), 2, wall=600)
    assert loaded.state_dict() == manager.state_dict()
    loaded.forget()
    ours, theirs = ([s.rule.starting_point for s in m.rules[0].segments] for m in (loaded, manager))
    assert ours == theirs


def test_an_episode_of_the_first_segment_succeeds_at_the_key_and_fails_without_it(first_room):
    config = CONFIG.replaced({"later_start_share": 0, "extra_frames_log": 0})
    env, seen = ReplayResetEnv(AtariSteps(first_room.game), first_room, config), set()
    for seed in range(16):
        _, info = env.reset(seed=seed)
        copies = seed % 2
        while "record" not in info:
            action = first_room.actions[min(info["frame"], first_room.frames - 1)] if copies else 0
            *_, info = env.step(action)
        record = info["record"]
        if copies or (record.goal_frame and record.start_frame < 300):
            seen.add((record.goal_frame, record.success, record.score))
            assert record.end_frame <= (record.goal_frame or 708) + config.allowed_lag + 4
    assert seen == {(323, True, 100), (323, False, 0), (None, True, 400)}
