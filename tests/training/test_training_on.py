"""Training on from an agent: `init_from=`, and resuming under other rules."""

from statistics import fmean

import pytest
import torch
from support import FIXTURES, KEYS, latest, read_arguments

from montezuma_backward import Demo, api
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.envs.atari.replay import AtariReplay

GUIDED = FIXTURES / "guided-agent-1.pt"


def test_the_network_is_the_agents_and_imitation_alone_is_left_out_unless_asked_for():
    config, _ = read_arguments([f"init_from={GUIDED}", "preset=guided"])
    assert config.policy.gauge == Checkpoint.load(GUIDED).config.policy.gauge
    assert (config.imitation.first_batches, config.imitation.weight) == (0, 0.1)
    asked = ["init_from=montezuma-first-room", "imitation.first_batches=5", "evaluation.share=0"]
    config, _ = read_arguments(asked)
    assert (config.imitation.first_batches, config.evaluation.share) == (5, 0)
    assert read_arguments([])[0].policy.pad_edges and not config.policy.pad_edges


def test_the_agent_is_scored_first_and_a_worse_one_does_not_replace_it(tmp_path):
    keys = {"evaluation": {"episodes": 2, "share": 0.9}, "ppo": {"learning_rate": 0.3}}
    keys |= {"demo_until_score": 100}
    result = api.train(
        **KEYS, **keys, init_from="montezuma-first-room", run_dir=tmp_path, total_frames=6000
    )
    first, *_, last = result.metrics
    assert fmean(first["initial_evaluation"]) == result.best_evaluation == 400
    assert fmean(last["evaluation"]) < 100
    source = Checkpoint.load("montezuma-first-room").weights
    torch.testing.assert_close(Checkpoint.load(tmp_path).weights, source, atol=0, rtol=0)


@pytest.mark.slow
def test_a_longer_demos_rooms_get_backgrounds_and_the_known_rooms_keep_their_actions(tmp_path):
    keys = {"preset": "guided", "init_from": GUIDED, "policy": {"scenes": 32}}
    keys |= {"evaluation": {"share": 0}, "ppo": {"learning_rate": 1e-12}, "run_dir": tmp_path}
    api.train(**KEYS, **keys, total_frames=1)
    assert api.train(**KEYS, **keys, total_frames=300).config.policy.scenes > 32
    before, after = (Checkpoint.load(path).policy() for path in (GUIDED, tmp_path))
    replay = AtariReplay(
        Demo.load("montezuma-level-1"), Checkpoint.load(tmp_path).config.observation
    )
    seen = replay.observations(torch.arange(0, replay.demo.frames, 16).numpy())

    def unexplained(policy):
        backgrounds = policy.encoder.backgrounds.images[..., -1].numpy()[:, 12:]
        differing = [(backgrounds != stack[-1, 12:]).mean(axis=(1, 2)).min() for stack in seen]
        return torch.tensor(differing) > 0.05

    assert unexplained(before).float().mean() > 0.1 > 0.01 > unexplained(after).float().mean()
    old, new = (p(p.pack(seen), p.initial_hidden(len(seen))).logits for p in (before, after))
    assert (old.argmax(1) == new.argmax(1))[~unexplained(before)].float().mean() > 0.97


@pytest.mark.parametrize(
    ("keys", "forgets"),
    [
        ({"reward.failure": 2}, True),
        ({"tracking.patience_frames": 240}, True),
        ({"curriculum.allowed_lag": 7}, True),
        ({"ppo.clip": 0.1}, False),
    ],
)
def test_other_rules_drop_the_best_score_and_the_counts_but_no_file(copy, keys, forgets):
    before = latest(copy)
    before["trainer"]["best"] = 0.5
    torch.save(before, copy / "checkpoints" / "latest.pt")
    best = (copy / "checkpoints" / "best.pt").read_bytes()
    api.train(run_dir=copy, **keys)  # the budget is spent, so it only loads and saves
    after = latest(copy)["trainer"]
    (old,), (new,) = (state["curriculum"]["demos"] for state in (before["trainer"], after))
    counted = any(any(rule["counts"][0]) for rule in new["rules"])
    assert (after["best"] is None) == (not counted) == forgets
    points = [[rule["starting_point"] for rule in state["rules"]] for state in (old, new)]
    assert points[0] == points[1]
    kept = [path.read_bytes() for path in copy.glob("checkpoints/best-before-*")]
    assert kept == [best] * forgets
