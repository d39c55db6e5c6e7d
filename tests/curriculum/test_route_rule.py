"""Tracking on the real game, by RAM and by the screen."""

from functools import partial

import numpy as np
import pytest
from support import ROOT, read_arguments

from montezuma_backward import Demo, ReplayResetEnv, ResetManager
from montezuma_backward.config import CurriculumConfig, ObservationConfig, PlayConfig
from montezuma_backward.curriculum.route import Route, worst_penalties
from montezuma_backward.curriculum.route_rule import RouteRule
from montezuma_backward.envs.atari import AtariSteps
from montezuma_backward.envs.atari.player import frames_to_sample
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.envs.registry import simulator_for

NOOP, RIGHT, LEFT = 0, 3, 4
VIEW = ObservationConfig()
BOTH = pytest.mark.parametrize("match", ["ram", "screen"])


@pytest.fixture(scope="module")
def replay(first_room):
    return AtariReplay(first_room, VIEW)


def route_of(replay, preset="backward", **tracking):
    config = read_arguments([f"game={replay.demo.game}", f"preset={preset}"])[0]
    config = config.replaced({f"tracking.{key}": value for key, value in tracking.items()})
    return Route(replay, simulator_for(config).state_matcher(replay), config.tracking)


def make(replay, **tracking):
    game = AtariSteps("montezuma", VIEW, PlayConfig())
    return ReplayResetEnv(
        game, partial(RouteRule, route_of(replay, **tracking)), CurriculumConfig()
    )


def play(env, start, actions=None):
    """The last `info` and each step's progress. Without `actions`, the demo's are taken."""
    env.reset(options={"start_frame": start})
    progress = []
    for action in env.replay.demo.actions[start::4] if actions is None else actions:
        info = env.step(int(action))[4]
        progress.append(info["progress"])
        if "record" in info:
            break
    return info, progress


@BOTH
def test_from_power_on_the_goal_is_the_demos_end(replay, match):
    env = make(replay, match=match, goal_frames=64)
    record = play(env, 0)[0]["record"]
    assert (record.success, record.reason, record.score) == (True, "goal", 400)


@BOTH
def test_from_elsewhere_the_goal_is_near(replay, match):
    info, progress = play(make(replay, match=match, goal_frames=64, skip_loops=False), 200)
    assert (info["record"].success, info["record"].score) == (True, 0)
    assert 16 <= sum(progress) <= 20
    assert info["record"].end_frame == 200 + 4 * sum(progress)


@BOTH
def test_standing_still_runs_out_of_patience(replay, match):
    env = make(replay, match=match, patience_frames=40, skip_loops=False)
    record = play(env, 0, [NOOP] * 100)[0]["record"]
    assert record.reason == "fell_behind"
    assert 40 < record.frames <= 120
    assert record.end_frame <= 24


def test_a_fall_ends_the_episode_before_the_game_takes_the_life():
    config = read_arguments(["game=pitfall", "preset=guided"])[0].tracking
    replay = AtariReplay(Demo.load(ROOT / "demos/pitfall.demo").until_score(4000), VIEW)

    def walk_into_the_pond(stray_frames):
        route = route_of(replay, "guided", stray_frames=stray_frames)
        env = ReplayResetEnv(AtariSteps("pitfall", VIEW, PlayConfig()), partial(RouteRule, route))
        return play(env, 1280, [RIGHT] * 100)[0]["record"]

    early, late = walk_into_the_pond(config.stray_frames), walk_into_the_pond(None)
    assert (early.reason, late.reason) == ("fell_behind", "life_lost")
    assert early.end_frame == late.end_frame
    assert late.frames - early.frames > 120


def test_a_penalty_that_the_demo_never_pays_can_end_the_episode():
    replay = AtariReplay(Demo.load(ROOT / "demos/pitfall.demo").until_score(4000), VIEW)

    def fall_down_the_hole(**tracking):
        route = route_of(replay, "guided", stray_frames=None, **tracking)
        env = ReplayResetEnv(AtariSteps("pitfall", VIEW, PlayConfig()), partial(RouteRule, route))
        return play(env, 100, [RIGHT] * 150)[0]["record"]

    early, late = fall_down_the_hole(fail_at_penalty=True), fall_down_the_hole()
    assert (early.reason, early.score) == (late.reason, late.score) == ("fell_behind", -100)
    assert late.frames - early.frames > 120


def test_a_large_penalty_is_allowed_only_near_the_demos():
    rewards = np.zeros(1000)
    rewards[[300, 800]] = -1000, -20
    allowed = worst_penalties(rewards, 4)
    assert allowed[[0, 203, 204, 399, 400, 800]].tolist() == [-500, -500, -1000, -1000, -500, -500]
    assert not worst_penalties(np.ones(10), 4).any()


def test_a_delayed_start_is_the_demos_state_after_standing_still(replay):
    env = make(replay, delay_share=1.0, delay_frames=64, skip_loops=False)
    env.starts = ResetManager(
        env.last_start, CurriculumConfig(window_frames=4, later_start_share=0)
    ).starts
    env.starting_point = 16
    game, delays = AtariSteps("montezuma", VIEW, PlayConfig()), set()
    for seed in range(24):
        observation, info = env.reset(seed=seed)
        replay.place(game, 16)
        for _ in range(info["frames"] % 4):
            game.emulator.act(game.emulator.noop)
        expected = [game.step(NOOP)[0] for _ in range(info["frames"] // 4)][-1]
        assert (observation == expected).all()
        assert (env.unwrapped.emulator.ram() == game.emulator.ram()).all()
        assert env.step(NOOP)[4]["progress"] == 0
        delays.add(info["frames"])
    assert len(delays) > 5
    assert {delay % 4 for delay in delays} == {0, 1, 2, 3}
    assert max(delays) <= 64
    assert env.reset(options={"start_frame": 16})[1]["frames"] == 0


def test_a_delay_that_would_be_fatal_is_counted_but_not_kept(replay):
    env = make(replay, delay_share=1.0, delay_frames=400, stray_frames=8)
    env.starts = ResetManager(env.last_start, CurriculumConfig(start_rule="failures")).starts
    undone = 0
    for seed in range(60):
        observation, info = env.reset(seed=seed)
        assert info["lives"] == env.unwrapped.emulator.lives() == 6
        as_demo = (observation == replay.observations(np.array([info["frame"]]))[0]).all()
        undone += as_demo and info["frames"] > 0
    assert 0 < undone < 50


def test_the_wait_for_the_next_life_is_not_straying(replay):
    env = make(replay, next_life_share=1.0, stray_frames=40, skip_loops=False)
    actions = replay.demo.actions[:200:4].tolist()
    assert play(env, 0, actions + [LEFT] * 50)[0]["record"].reason == "life_lost"
    env.reset()
    assert not any("record" in env.step(action)[4] for action in [NOOP] * 20 + actions[:15])


def test_walking_to_and_fro_earns_nothing(replay):
    start = 4 * int(np.flatnonzero(replay.demo.actions[::4] == LEFT)[0])
    env = make(replay, patience_frames=1000)
    _, progress = play(env, start, ([LEFT] * 4 + [RIGHT] * 4) * 4 + [LEFT] * 4)
    assert min(progress) < 0
    assert sum(progress[:4]) == sum(progress) > 0


def test_the_key_is_needed_and_a_door_in_the_way_is_not(replay):
    place = route_of(replay).config.fields[:4]  # without the things carried
    assert set(route_of(replay, fields=place).needed) == {0, 100}


def test_leaving_the_route_costs_step_by_step_and_coming_back_repays_it(replay):
    _, progress = play(make(replay), 0, [NOOP] * 3 + [LEFT] * 3 + [NOOP] * 2 + [RIGHT] * 3)
    assert progress[4] < 0
    assert progress[5] < 0 < progress[8]
    assert sum(progress[3:]) == pytest.approx(0)


def test_the_pixels_that_answer_to_actions_are_where_the_ram_has_the_player(replay):
    steps, places = replay.player_positions()
    emulator, from_ram = AtariSteps("montezuma", VIEW, PlayConfig()).emulator, []
    for step in steps:
        emulator.restore(replay.state(step))
        from_ram.append(emulator.ram()[[43, 42]] * [-0.5, 0.5])
    offsets = places - from_ram
    assert len(steps) > 0.6 * len(replay.images)
    assert (abs(offsets - np.median(offsets, axis=0)).max(axis=1) <= 5).mean() > 0.9


def test_in_a_long_demo_the_player_is_looked_for_in_stretches_all_along_it():
    demo = Demo.load("pong")
    steps, places = AtariReplay(demo, VIEW).player_positions()
    stretches = np.bincount(steps // 128)
    assert stretches[::2].all()
    assert stretches[1::2].sum() < 0.2 * len(steps)
    assert abs(np.median(places[:, 1]) - 71) < 2  # the right-hand paddle
    assert frames_to_sample(demo.frames, 4) < 0.6 * 8 * demo.frames


def test_starts_take_up_the_agents_own_states(replay):
    env = make(replay, own_start_share=1.0, skip_loops=False)
    delayed = [NOOP] * 3 + replay.demo.actions[:200:4].tolist()
    seen = {env.reset(options={"start_frame": 0})[0].tobytes(): None}
    for action in delayed:
        observation = env.step(action)[0]
        seen[observation.tobytes()] = env.unwrapped.emulator.ram().tobytes()
    env.starts = ResetManager(
        env.last_start, CurriculumConfig(window_frames=4, later_start_share=0)
    ).starts

    env.starting_point = 72
    observation, info = env.reset()
    assert seen[observation.tobytes()] == env.unwrapped.emulator.ram().tobytes()
    assert 64 <= info["frame"] < 96
    assert (observation != replay.observations(np.array([info["frame"]]))[0]).any()

    # The agent did not get far enough past this place to show that it was not doomed there.
    env.starting_point = 184
    assert (env.reset()[0] == replay.observations(np.array([184]))[0]).all()


def test_a_state_from_power_on_is_replaced_only_by_another_such(replay):
    env = make(replay, own_start_share=1.0, skip_loops=False)
    env.starts = ResetManager(
        env.last_start, CurriculumConfig(window_frames=4, later_start_share=0)
    ).starts
    env.starting_point = 72

    def kept_after_playing(start_frame, waits):
        env.reset(options={"start_frame": start_frame})
        for action in [NOOP] * waits + replay.demo.actions[start_frame:200:4].tolist():
            env.step(action)
        env.reset()
        return env.unwrapped.emulator.ram().tobytes()

    from_the_demo = [kept_after_playing(16, waits) for waits in (0, 2)]
    from_power_on = kept_after_playing(0, 4)
    assert len({*from_the_demo, from_power_on}) == 3
    assert kept_after_playing(16, 2) == from_power_on
    assert kept_after_playing(0, 3) != from_power_on


@BOTH
def test_the_next_life_is_found_on_the_route_and_earns_only_what_it_gains(replay, match):
    env = make(replay, match=match, next_life_share=1.0, skip_loops=False)
    actions = replay.demo.actions[:200:4].tolist()
    assert play(env, 0, actions + [LEFT] * 50)[0]["record"].reason == "life_lost"
    assert env.reset()[1]["lives"] == 5
    infos = [env.step(action)[4] for action in [NOOP] * 20 + actions[:15]]
    assert infos[0]["frame"] > 200
    assert 56 <= infos[-1]["frame"] <= 68
    assert not any(info["progress"] for info in infos[:20])
    assert 12 <= sum(info["progress"] for info in infos) <= 17


@pytest.mark.parametrize(
    ("share", "asked"), [(0.0, {}), (1.0, {"seed": 0}), (1.0, {"options": {"start_frame": 8}})]
)
def test_the_next_life_is_not_played_unless_wanted(replay, share, asked):
    env = make(replay, next_life_share=share)
    assert play(env, 0, [RIGHT] * 50)[0]["record"].reason == "life_lost"
    assert env.reset(**asked)[1]["lives"] == 6


@pytest.mark.slow
def test_in_the_treasure_room_any_play_keeps_to_the_route():
    env = make(AtariReplay(Demo.load("montezuma-level-1"), VIEW), goal_frames=400)
    info, progress = play(env, 5100, [LEFT] * 120)
    assert info["record"].success
    assert min(progress) == 0
