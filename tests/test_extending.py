"""The user's own start rule, encoder, memory and auxiliary loss, by way of the examples."""

import os
import shlex
import sys
from collections import deque

import numpy as np
import pytest
import torch
from support import KEYS, ROOT, TINY, finish, latest, metrics, refusal, run

from examples.auxiliary_loss import EndPrediction
from examples.encoder import NatureCNN
from examples.memory import LSTM
from examples.start_rule import Frontier
from montezuma_backward import ReplayResetEnv, ResetManager, StartRule, api, load_agent
from montezuma_backward.config import CurriculumConfig, components
from montezuma_backward.envs.atari import AtariSteps

NAMED = {
    "curriculum.start_rule": "examples.start_rule:Frontier",
    "policy.encoder": "examples.encoder:NatureCNN",
    "policy.kind": "examples.memory:LSTM",
    "auxiliary_losses": "examples.auxiliary_loss:EndPrediction",
}
SMALL = {"policy.gru_units": 16, "policy.warmup_frames": 8, "ppo.epochs": 1}


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    classes = dict(zip(NAMED, (Frontier, NatureCNN, LSTM, [EndPrediction]), strict=True))
    folder = tmp_path_factory.mktemp("own")
    return api.train(**KEYS, **SMALL, **classes, run_dir=folder, total_frames=2500)


@pytest.fixture
def new_process(monkeypatch):
    """As in one that has been given no class yet."""
    monkeypatch.setattr(components, "_known", {})
    monkeypatch.setattr(components, "_trusted", set())


def test_each_part_takes_effect_and_is_saved(own_run):
    first, *_, last = own_run.metrics
    assert last["end_prediction_loss"] < 0.8 * first["end_prediction_loss"]
    assert last["mean_bin_success"] > 0
    assert np.count_nonzero(last["places"][0]["starts"][:30]) > 3  # `backward` has none there yet
    saved = latest(own_run.run_dir)
    assert saved["weights"]["encoder.layers.4.weight"].shape == (64, 64, 3, 3)
    assert saved["weights"]["memory.cell.weight_hh"].shape == (4 * 16, 16)
    assert saved["config"]["policy"]["encoder"] == NAMED["policy.encoder"]


def test_a_resume_restores_each_parts_state(own_run, new_process):
    before = latest(own_run.run_dir)["trainer"]
    api.train(run_dir=own_run.run_dir, **NAMED)  # the budget is spent, so it only loads and saves
    after = latest(own_run.run_dir)["trainer"]
    assert any(before["curriculum"]["demos"][0]["rates"]["ndarray"])
    assert after["curriculum"] == before["curriculum"]
    assert list(before["auxiliary"][0]) == ["head.weight", "head.bias"]
    torch.testing.assert_close(after["auxiliary"], before["auxiliary"], atol=0, rtol=0)


@pytest.mark.parametrize("left_out", NAMED)
def test_a_resume_needs_every_class_named_again(own_run, new_process, left_out):
    others = {key: name for key, name in NAMED.items() if key != left_out}
    with pytest.raises(api.UserError, match=f"name it again with {left_out}="):
        api.train(run_dir=own_run.run_dir, **others)


def test_playing_needs_only_the_networks_classes(own_run, new_process, tmp_path):
    with pytest.raises(api.UserError, match="name it again with encoder="):
        load_agent(own_run.run_dir)
    assert "policy.encoder=" in refusal("evaluate", f"checkpoint={own_run.run_dir}")
    assert "policy.encoder=" in refusal("train", f"init_from={own_run.run_dir}")
    run("report", own_run.run_dir, cwd=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "runs no code" in page and 'alt="End prediction loss"' in page
    agent = load_agent(own_run.run_dir, encoder=NatureCNN, memory=NAMED["policy.kind"])
    assert agent.act(np.zeros((2, 105, 80), np.uint8)) in range(18)


def test_a_checkpoint_alone_imports_nothing(copy, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    for section, key, value in [
        ("policy", "encoder", "planted:A"),
        ("policy", "kind", "planted:A"),
        ("curriculum", "start_rule", "planted:A"),
        (None, "auxiliary_losses", ["planted:A"]),
        (None, "loggers", ["planted:A"]),
    ]:
        content = torch.load(copy / "checkpoints" / "best.pt")
        (content["config"][section] if section else content["config"])[key] = value
        torch.save(content, file := copy / "checkpoints" / "latest.pt")
        assert "name it again" in refusal("train", f"run_dir={copy}", "total_frames=1e4")
        if section == "policy":
            assert "name it again" in refusal("train", f"init_from={file}")
            assert "name it again" in refusal("evaluate", f"checkpoint={file}")
        else:
            assert load_agent(file).game == "montezuma_revenge"


def test_a_class_may_move_to_another_module_but_not_change_its_weights(own_run, new_process):
    moved = type("NatureCNN", (NatureCNN,), {})
    assert isinstance(load_agent(own_run.run_dir, None, moved, LSTM).policy.encoder, moved)
    changed = type("NatureCNN", (NatureCNN,), {"output_size": lambda self: 7})
    with pytest.raises(api.UserError, match="do not fit"):
        load_agent(own_run.run_dir, None, changed, LSTM)


def test_a_start_rule_works_in_the_library_too(first_room):
    config = CurriculumConfig(start_rule=Frontier)
    env = ReplayResetEnv(AtariSteps("montezuma"), first_room, config)
    manager = ResetManager(env.last_start, config)
    manager.rules[0].rates[0] = 0.5
    env.starts = manager.starts
    env.reset(seed=0)
    early = np.mean([env.reset()[1]["frame"] < 36 for _ in range(500)])
    assert early == pytest.approx(0.26 / (0.26 + 19 * 0.01), abs=0.07)


def test_a_start_rule_that_cannot_be_saved_is_refused_at_once(tmp_path):
    class Queue(StartRule):
        update = sample = print

        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.recent = deque()

    with pytest.raises(api.UserError, match="holds a deque"):
        api.train(run_dir=tmp_path / "run", curriculum={"start_rule": Queue})
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_all_parts_work_by_name_under_mpirun_and_the_printed_commands_do(tmp_path):
    keys = [f"{key}={value}" for key, value in (NAMED | SMALL).items()]
    keys += ["vector.workers=1", "total_frames=1500", f"run_dir={tmp_path}"]
    lines = run("train", *TINY, *keys, ranks=2, cwd=ROOT).splitlines()
    _, evaluate, _, train = (shlex.split(line)[3:] for line in lines if line.startswith("  python"))
    run("train", *train, ranks=2, cwd=ROOT)
    assert [row["update"] for row in metrics(tmp_path)] == [1, 2, 3, 4, 5, 6]
    short = ("episodes=2", "max_episode_frames=40", "processes=2", f"out={tmp_path}")
    assert "Mean score" in run("evaluate", *evaluate, *short, cwd=ROOT, env=os.environ)


@pytest.mark.slow
def test_the_start_rules_example_runs_as_a_script(tmp_path):
    done = finish([sys.executable, ROOT / "examples" / "start_rule.py", "1"], cwd=tmp_path)
    assert "Mean success over the demo: 0." in done.stdout


def test_playing_a_run_does_not_make_its_other_classes_trusted(copy, tmp_path):
    content = latest(copy)
    content["config"]["curriculum"]["start_rule"] = "foreign:Rule"
    torch.save(content, file := copy / "checkpoints" / "latest.pt")
    api.evaluate(checkpoint=file, episodes=1, max_episode_frames=4, video=False, out=tmp_path)
    assert "name it again" in refusal("train", f"run_dir={copy}")


def subclass(base, **methods):
    return type(f"My{base.__name__}", (base,), methods)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"policy.encoder": subclass(NatureCNN, forward=lambda _, x: x / 255)}, "nn.Flatten"),
        ({"curriculum.start_rule": subclass(Frontier, sample=lambda *_: 3)}, "frames, not 3"),
        (
            {"auxiliary_losses": subclass(EndPrediction, forward=lambda *_: torch.ones(2))},
            "MyEndPrediction must return a scalar",
        ),
    ],
)
def test_a_common_slip_is_named(tmp_path, keys, message):
    with pytest.raises(api.UserError, match=message):
        api.train(**KEYS, **keys, run_dir=tmp_path, total_frames=1)


def test_a_network_may_hold_a_mask_of_infinities(tmp_path):
    class Masked(LSTM):
        def __init__(self, units):
            super().__init__(units)
            self.register_buffer("mask", torch.tensor([0, -np.inf]))

    api.train(**KEYS, **SMALL, policy={"kind": Masked}, run_dir=tmp_path, total_frames=1)
    assert load_agent(tmp_path).policy.memory.mask[1] == -np.inf
