"""Recordings as people keep them, made here on stock Gymnasium."""

import io
import json
import os
import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KEYS, ROOT, refusal, run

from montezuma_backward import Demo, api, export_demos, import_demos
from montezuma_backward.demos.recordings import read_recordings
from montezuma_backward.errors import UserError


def play(game="MsPacman", steps=110, skip=4, noops=0, seed=0, sticky=0.0, **options):
    env = gym.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=sticky, **options)
    env = gym.wrappers.AtariPreprocessing(env, noops, skip)
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).integers(env.action_space.n, size=steps)
    return actions, np.array([env.step(action)[1] for action in actions])


@pytest.fixture(scope="module")
def played():
    actions, rewards = play()
    assert np.count_nonzero(rewards) > 2
    return actions, rewards


def table(header, separator, *columns):
    rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([*header, *rows])


def forms(actions, rewards):
    a, r, n = actions.tolist(), rewards.astype(int).tolist(), len(actions)
    scores, null = np.cumsum(r).tolist(), ["null"] * n
    head = "frame_id,episode_id,score,duration(ms),unclipped_reward,action,gaze_positions"
    challenge = ["db traj id : 7", "frame,reward,score,terminal, action"]
    commas = [f"{reward},0" for reward in r]
    return {
        "columns.json": json.dumps({"Actions": a, "Rewards": r, "score": 70, "note": "mine"}),
        "steps.json": json.dumps([{"action": x, "reward": y} for x, y in zip(a, r, strict=True)]),
        "nested.JSON": json.dumps({"episodes": [{"actions": a, "scores": scores}]}),
        "plain.csv": table(["action,reward"], ",", a, r),
        "bare.csv": table([], ",", a, r),
        "numbered.csv": table([",0,1"], ",", range(n), a, r).split("\n", 1)[1],
        "excel.csv": "\ufeffMy action log;;\r\n;;\r\n"
        + table(["REWARD;Action;"], ";", commas, a).replace("\n", "\r\n\r\n"),
        "quoted.tsv": table(['"Score"\t"Action"'], "\t", scores, [f'"{x}.0"' for x in a]),
        "spaces.txt": table(["  action   reward"], "    ", a, r),
        "head.txt": table(
            [head], ",", [f"R_{i}" for i in range(n)], null, null, r, r, a, ["1.5,2,3"] * n
        ),
        "challenge.txt": table(challenge, ", ", range(n), r, scores, [False] * n, a),
    }


@pytest.mark.parametrize("name", forms(np.zeros(1), np.zeros(1)))
def test_every_form_of_a_file_holds_the_same_recording(played, tmp_path, name):
    (tmp_path / name).write_text(forms(*played)[name], "utf-8", newline="")
    (recording,) = read_recordings(tmp_path / name)
    np.testing.assert_array_equal([recording.actions, recording.rewards], played)


@pytest.mark.parametrize(
    ("options", "reading"),
    [
        ({}, "frame skip 4, the game's minimal action set, which"),
        ({"skip": 3, "steps": 150}, "frame skip 3"),
        ({"full_action_space": True}, "the 18-action set"),
        ({"noops": 5}, "no-ops"),
        ({"game": "Breakout", "full_action_space": True, "steps": 100, "seed": 3}, "18-action"),
    ],
)
def test_the_reading_is_worked_out_from_the_rewards(tmp_path, options, reading):
    actions, rewards = play(**options)
    np.savez(tmp_path / "a.npz", actions=actions, rewards=rewards, observations=[object()])
    (demo,) = import_demos(tmp_path / "a.npz", options.get("game", "MsPacman"))
    assert demo.score == rewards.sum() > 0
    assert reading in demo.origin


@pytest.mark.parametrize("change", [np.sign, lambda rewards: np.append(0, rewards[:-1])])
def test_clipped_or_late_rewards_give_the_games_own_score(played, tmp_path, change):
    np.savez(tmp_path / "ms_pacman.npz", actions=played[0], rewards=change(played[1]))
    assert Demo.load(tmp_path / "ms_pacman.npz").score == played[1].sum()


def test_with_nothing_to_check_it_asks_and_then_prints_the_score(played, tmp_path):
    np.save(tmp_path / "a.npy", played[0])
    assert "--game" in refusal("demo", "import", "a.npy", cwd=tmp_path)
    assert "--frame-skip" in refusal("demo", "import", "a.npy", "--game=MsPacman", cwd=tmp_path)
    arguments = ("import", "a.npy", "--game=MsPacman", "--frame-skip=4", "--out=a.demo")
    output = run("demo", *arguments, cwd=tmp_path)
    assert "nothing to check" in output and f"{played[1].sum():.0f} points in 440 frames" in output
    assert "exists" in refusal("demo", *arguments, cwd=tmp_path)


def test_play_after_the_game_is_over_is_cut_and_that_is_said(tmp_path):
    np.save(tmp_path / "breakout.npy", np.ones(1000))
    (demo,) = import_demos(tmp_path / "breakout.npy", frame_skip=4)
    assert (
        demo.emulator_at(demo.frames).game_over()
        and not demo.emulator_at(demo.frames - 1).game_over()
    )
    assert "of 1,000" in demo.origin


@pytest.mark.slow
def test_a_recording_that_departs_is_refused_and_its_good_part_offered(played, tmp_path):
    actions, rewards = played
    np.savez(tmp_path / "a.npz", actions=actions, rewards=np.append(rewards[:-1], 777))
    arguments = ("import", tmp_path / "a.npz", "--game=MsPacman", "--frame-skip=4")
    message = refusal("demo", *arguments)
    assert "at step 110 it records a reward of 777" in message and "sticky" in message
    run("demo", *arguments, "--partial", "--out", tmp_path / "a.demo")
    assert Demo.load(tmp_path / "a.demo").score == rewards[:-1].sum()


def test_each_episode_becomes_a_demo_and_train_takes_them_directly(played, tmp_path):
    actions, rewards = np.hstack([played, other := play(seed=1)])
    np.savez(
        tmp_path / "ms_pacman.npz", actions=actions, rewards=rewards, dones=np.arange(220) == 109
    )
    run("demo", "import", "ms_pacman.npz", "--out=a.demo", cwd=tmp_path)
    scores = [Demo.load(tmp_path / name).score for name in ("a.demo", "a-2.demo")]
    assert scores == [played[1].sum(), other[1].sum()]
    result = api.train(
        **KEYS, demo=tmp_path / "ms_pacman.npz", run_dir=tmp_path / "run", total_frames=1
    )
    assert len(result.metrics[0]["starting_points"]) == 2


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"PK\3\4", "any kind of recording"),
        ("a.h5", b"\x89HDF\r\n", "any kind of recording"),
        ("a.pkl", pickle.dumps({"moves": [1]}), "no `actions`"),
        ("a.csv", "action\n1\n".encode("utf-16"), "Save it as CSV"),
        ("a.csv", b"action\n1\nUP\n", "Line 3 has 'UP'"),
        ("a.csv", b"reward\n1\n0\n", "none `action`"),
        ("a.csv", b"1,2,3\n3,2,1\n", "Add a header"),
        ("a.json", b"[1, 2.5]", "Step 2 has the action 2.5"),
        ("a.json", b'{"actions": [1, 1, 1], "rewards": [0, 0]}', "3 actions but 2 rewards"),
        ("a.json", b"[" * 10**5, "does not read as JSON"),
        ("a.npy", saved(np.save, np.array([print])), "plain numbers"),
        ("a.npz", saved(np.savez, actions=np.array([print])), "plain numbers"),
        ("a.npz", saved(np.savez, actions=np.ones((3, 28))), r"shape \(3, 28\)"),
        (
            "a.npz",
            saved(np.savez_compressed, actions=np.zeros(2**27 + 1, "u1")),
            "limit of 128 MiB",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_not_called_damaged(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message) as caught:
        Demo.load(tmp_path / name, "pong")
    assert "damaged" not in str(caught.value).replace(str(tmp_path), "")


SAMPLES = {name: text.encode() for name, text in forms(np.arange(6), np.arange(6) % 2).items()}
SAMPLES |= {"a.npy": saved(np.save, np.arange(6)), "a.npz": saved(np.savez, actions=np.arange(6))}


@pytest.mark.parametrize("name", SAMPLES)
@given(st.data())
def test_a_changed_file_is_read_or_refused_in_one_line(tmp_path_factory, name, data):
    content = bytearray(SAMPLES[name])
    for place in data.draw(st.lists(st.integers(0, len(content) - 1), min_size=1, max_size=4)):
        content[place] = data.draw(st.sampled_from(b'\0\n",;[{-9e. ') | st.integers(0, 255))
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content)
    try:
        recordings = read_recordings(path)
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert all(set(recording.actions) <= set(range(18)) for recording in recordings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "frame_skip", "score"),
    [
        *(("breakout.npz", None, 1), ("breakout.json", None, 1), ("breakout.npy", 4, 1)),
        *(("breakout.csv", 4, 1), ("breakout18.npz", None, 2), ("freeway18.npz", None, 3)),
        *(("breakout_noop.npz", None, 2), ("MontezumaRevenge0.demo", None, 11_500)),
    ],
)
def test_recordings_made_elsewhere_have_their_known_scores(name, frame_skip, score):
    path = Path(os.environ.get("SAMPLE_RECORDINGS", ROOT.parent / "shared/data/imports"), name)
    if not path.exists():
        pytest.skip(f"{name} is absent; set SAMPLE_RECORDINGS")
    game = {"b": "breakout", "f": "freeway"}.get(name[0])
    assert [demo.score for demo in import_demos(path, game, frame_skip)] == [score]


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return pytest.importorskip("minari")


def test_demos_go_to_minari_and_come_back(first_room, minari, tmp_path):
    run("demo", "export", "montezuma-first-room", "--minari", "mine/room-v0")
    dataset = minari.load_dataset("mine/room-v0")
    (episode,), env = dataset, dataset.recover_environment()
    env.reset()
    steps = [env.step(action) for action in episode.actions]
    assert np.array_equal([step[0] for step in steps], episode.observations[1:])
    assert (episode.rewards.sum(), episode.truncations.tolist().index(True)) == (400, 182)
    assert Demo.load(tmp_path / "mine" / "room-v0").digest == first_room.digest
    with pytest.raises(UserError, match="exists"):
        export_demos([first_room], "mine/room-v0")
    with pytest.raises(UserError, match="not a Minari id"):
        export_demos([first_room], "../room-v0")

    file = tmp_path / "mine" / "room-v0" / "data" / "metadata.json"
    metadata = json.loads(file.read_bytes())
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(UserError, match="does not state its spaces"):
        Demo.load(file.parent)


def test_an_agents_episodes_go_to_minari(minari, tmp_path):
    keys = {"episodes": 2, "stop_at_score": 100, "processes": 1, "video": False}
    result = api.evaluate(
        checkpoint="montezuma-first-room", minari="agent-v0", out=tmp_path / "out", **keys
    )
    episodes = list(minari.load_dataset("agent-v0"))
    assert [episode.rewards.sum() for episode in episodes] == result.scores
    assert [4 * len(episode) for episode in episodes] == result.frames
    assert episodes[0].observations.shape[1:] == (2, 105, 80)
