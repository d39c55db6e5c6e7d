"""The `guided` preset and its parts, as users run them."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import FIRST_ROOM, ROOT, TINY, metrics, read_arguments, refusal, run

from montezuma_backward import Demo, load_agent
from montezuma_backward.config import PlayConfig, TrainConfig
from montezuma_backward.curriculum.evaluation_episode import EvaluationEpisode
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.training.checkpointer import Checkpointer
from montezuma_backward.training.state import TrainingState

GUIDED = ("preset=guided", *TINY, "imitation.first_batches=20", "evaluation.episodes=2")
SMALL = ("policy.gru_units=32", "policy.warmup_frames=16", "imitation.batch_steps=8")


@pytest.mark.parametrize("preset", ["backward", "paper"])
@pytest.mark.parametrize("game", [path.stem for path in (ROOT / "configs" / "game").iterdir()])
def test_the_other_presets_learn_from_reward_alone(preset, game):
    choice = {"other": "game=breakout", "environment": "env=some:Env-v0"}.get(game, f"game={game}")
    config, _ = read_arguments([choice, f"preset={preset}"])
    assert not (config.tracking.enabled or config.imitation.enabled or config.reward.failure)


@pytest.mark.slow
def test_ranks_train_on_two_demos_and_evaluations_pick_the_best(tmp_path, first_room):
    first_room.until_score(100).save(tmp_path / "key.demo")
    folder, demos = tmp_path / "run", f"demo=[{FIRST_ROOM},{tmp_path / 'key.demo'}]"
    options = (demos, "evaluation.share=0.5", "total_frames=2e4", f"run_dir={folder}")
    output = run("train", *GUIDED, *options, ranks=2)
    assert output.count("Demo: ") == 2
    rows = metrics(folder)
    assert len(rows[-1]["starting_points"]) == 2
    assert rows[-1]["expected_failures"] > 0
    assert 0 < rows[-1]["imitation_loss"] < np.log(18)

    evaluations = [row for row in rows if "evaluation" in row]
    assert {len(row["evaluation"]) for row in evaluations[:-1]} == {2}
    assert evaluations[-1] == rows[-1]
    best = max(evaluations, key=lambda row: (np.mean(row["evaluation"]), row["frames"]))
    assert torch.load(folder / "checkpoints" / "best.pt")["frames"] == best["frames"]
    assert rows[-1]["frames"] > 512 * len(rows)  # evaluations count as training

    assert "evaluation.share=0.5" in refusal("train", f"run_dir={folder}", "evaluation.share=0")
    run("train", f"run_dir={folder}", f"total_frames={rows[-1]['frames'] + 1}")
    assert metrics(folder)[:-1] == rows


@pytest.mark.slow
def test_a_gru_is_tracked_by_the_screen_in_workers_and_its_agent_plays(tmp_path):
    Demo.from_actions("freeway", [1] * 400).until_score(1).save(tmp_path / "up.demo")
    options = ("policy.kind=gru", "vector.workers=1", "total_frames=1e4", "game=freeway", *SMALL)
    options += ("evaluation.share=0.9", "evaluation.episodes=1")  # a whole game takes 8,192 frames
    run("train", *GUIDED, *options, f"demo={tmp_path}", f"run_dir={tmp_path / 'run'}")
    scores = [score for row in metrics(tmp_path / "run") for score in row.get("evaluation", [])]
    assert min(scores) > 1  # past the demo's score
    played = ("episodes=1", "stop_at_score=1", "video=false", f"out={tmp_path}")
    assert "interval): 1.000" in run("evaluate", f"checkpoint={tmp_path / 'run'}", *played)


@pytest.mark.slow
def test_a_long_route_agent_trains_and_does_not_read_the_score_or_the_lives(tmp_path):
    options = ("preset=long_route", *GUIDED[1:], "demo_until_score=100", "total_frames=4000")
    run("train", "game=montezuma", *options, f"run_dir={tmp_path}")
    agent = load_agent(tmp_path)
    env = agent.wrap(agent.simulator.stock_env(0, 1000))

    def logits_with(ram):
        env.reset(seed=0)
        for address, value in ram.items():
            env.unwrapped.ale.setRAM(address, value)
        seen = [env.step(0)[0] for _ in range(20)][-1]
        return agent.policy(agent.policy.pack(seen[None]), agent.policy.initial_hidden(1)).logits

    score_and_lives, key = {19: 0x12, 20: 0x34, 58: 1}, {65: 2}
    assert torch.equal(logits_with({}), logits_with(score_and_lives))
    assert not torch.equal(logits_with({}), logits_with(key))


def test_an_evaluation_episode_goes_past_the_demo_and_ends_when_gains_stop(first_room):
    simulator = simulator_for(TrainConfig(game=first_room.game))

    def play(actions):
        with EvaluationEpisode(simulator, [simulator.replay(first_room)]) as env:
            env.env._play = PlayConfig()  # the demo does not survive sticky actions
            env.reset(seed=0)
            infos = (env.step(int(action))[4] for action in actions)
            return next(info["record"] for info in infos if "record" in info)

    longest_gap = np.diff(np.flatnonzero(first_room.rewards), prepend=0).max()
    patience = 4 * ((longest_gap + 1000) // 4 + 1)
    played = play([*first_room.actions[:708:4], *[0] * 400])
    assert played[1:5] == (708 + patience, 400, True, "fell_behind")
    assert play([0] * 400)[1:5] == (patience, 0, False, "fell_behind")


@pytest.mark.parametrize(
    ("scores", "is_last", "is_best"),
    [
        ([80, 100], False, False),
        ([80, 100], True, True),
        ([60, 80], True, True),
        ([60, 70, 70, 80], True, False),
        ([50], True, True),
        ([99], False, False),
    ],
)
def test_the_last_agent_is_the_best_unless_it_is_clearly_worse(scores, is_last, is_best):
    checkpointer = SimpleNamespace(_parts=SimpleNamespace(has_final_goal=False))
    state = TrainingState(best=100)
    assert Checkpointer.sets_record(checkpointer, state, {"evaluation": scores}, is_last) == is_best
    assert state.best == (np.mean(scores) if is_best else 100)
