import shutil

import pytest
from support import FIRST_ROOM, command, finish, read_arguments

from montezuma_backward import Demo
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.build import Parts
from montezuma_backward.training.runner import train


def config_of(*arguments):
    return read_arguments(list(arguments))[0]


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("montezuma", "montezuma_revenge"),
        ("Montezuma", "montezuma_revenge"),
        ("ALE/MontezumaRevenge-v5", "montezuma_revenge"),
        ("pitfall", "pitfall"),
        ("PrivateEye", "private_eye"),
        ("gravitar", "gravitar"),
        ("pong", "pong"),
        ("MsPacman", "ms_pacman"),
    ],
)
def test_games_by_any_name(name, game):
    assert config_of(f"game={name}") == config_of(f"game={game}")
    assert config_of(f"game={name}").game == game


def test_values_as_people_type_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    config = config_of("total_frames=5e6", "run_dir=~/é (1)/${x}", "demo=[a b.demo, 'c.demo']")
    assert config.total_frames == 5_000_000
    assert config.run_dir == str(tmp_path / "home/é (1)/${x}")
    assert config.demo == (str(tmp_path / "a b.demo"), str(tmp_path / "c.demo"))
    assert config_of("total_frames=1_000").total_frames == 1000


def test_the_game_is_the_demos_unless_it_is_given(tmp_path):
    Demo("Pitfall", [0], [0]).save(tmp_path / "any.demo")
    assert config_of(f"demo={tmp_path}") == config_of(f"demo={tmp_path}", "game=pitfall")


def test_only_a_run_with_no_budget_stops_at_mastery():
    assert config_of().stops_when_mastered
    assert not config_of("max_minutes=1").stops_when_mastered
    assert config_of("total_frames=1", "stop_when_mastered=true").stops_when_mastered


def test_the_paper_preset_has_the_papers_settings():
    config = config_of("preset=paper")
    assert config.observation.shape == (4, 105, 80, 3)
    assert config.policy.convolutions == ((64, 8, 4), (128, 4, 2), (128, 3, 1))
    policy, ppo, curriculum = config.policy, config.ppo, config.curriculum
    assert (policy.kind, policy.gru_units, policy.feedforward_units) == ("gru", 800, 1024)
    assert (policy.warmup_frames, policy.eval_logit_scale) == (512, 2)
    assert (config.vector.envs_on_each(8), ppo.rollout_steps, ppo.refresh_steps) == (16, 128, 64)
    assert (ppo.epochs, ppo.minibatches, ppo.clip, ppo.value_clip) == (4, 1, 0.1, 0.1)
    assert (ppo.discount, ppo.gae_lambda) == (0.999, 0.95)
    assert (ppo.learning_rate, ppo.adam_epsilon, ppo.l2) == (1e-4, 1e-6, 1e-7)
    assert (ppo.entropy_weight, ppo.value_weight, config.reward.clip) == (1e-4, 0.5, True)
    assert (curriculum.window_frames, curriculum.threshold) == (320, 0.2)
    assert (curriculum.allowed_lag, curriculum.retreat_frames) == (50, 100)
    assert (curriculum.explore_frames, curriculum.explore_logit_scale) == (100, 0.5)
    assert (curriculum.later_start_share, curriculum.extra_frames_log) == (0.2, 7)


@pytest.fixture
def refused(tmp_path, monkeypatch, first_room):
    """Check that `train` refuses before it starts an environment or makes a folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Parts, "start_envs", lambda *_: pytest.fail("workers were started"))
    (tmp_path / "cut.demo").write_bytes(FIRST_ROOM.read_bytes()[:999])
    Demo(first_room.game, first_room.actions * 0, first_room.rewards).save("wrong.demo")

    def refused(arguments, message):
        with pytest.raises(UserError, match=message) as caught:
            train(*read_arguments(arguments), World())
        assert "\n" not in str(caught.value)
        assert not (tmp_path / "runs").exists()

    return refused


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("demo=absent.demo", "absent.demo.*no such file"),
        ("demo=cut.demo", "cut.demo.*damaged"),
        ("demo=wrong.demo", "does not replay.*at frame"),
        ("demo=wrong.demo game=pong", "of montezuma_revenge, not pong"),
        ("demo=.", "cut.demo.*damaged"),
        ("config=absent.yaml", "no config at"),
        ("config=cut.demo", "not YAML"),
        ("game=breakout", "Give demo="),
        ("game=montezooma", "Did you mean montezuma"),
        ("preset=fast", "backward, guided, long_route, paper"),
        ("total_frame=1", "Did you mean total_frames"),
        ("learning_rate=1", "Did you mean ppo.learning_rate"),
        ("--seed", "key=value"),
        ("seed=", "has no value"),
        ("seed=1,2", "seed=1,2"),
        ("seed=(", "Cannot read seed="),
        ("total_frames=-5", "total_frames=-5.*greater than or equal to 1"),
        ("total_frames=lots", "total_frames=lots.*integer"),
        ("ppo.learning_rate=nan", "ppo.learning_rate=nan"),
        ("curriculum.threshold=1.5", "curriculum.threshold=1.5"),
        ("curriculum.allowed_lag=1e12", "less than or equal to 108000"),
        ("demo=~nobody-here/a.demo", "no such file"),
        ("policy.kind=lstm", "'feedforward', 'gru', or a class"),
        ("policy.kind=gru ppo.refresh_steps=999", "ppo.refresh_steps"),
        ("ppo.minibatches=99999", "ppo.minibatches"),
        ("starting_point=8 curriculum.start_rule=failures", "start_rule=backward"),
        ("curriculum.start_rule=absent:Rule", "No module named 'absent'"),
        ("policy.encoder=json:JSONDecoder", "subclass of montezuma_backward.Encoder"),
        ("policy.kind=montezuma_backward:Memory", "must define forward"),
        ("auxiliary_losses=mine.Loss", "module:Class"),
        ("loggers=[comet]", "'wandb', 'mlflow'"),
        ("observation.height=5", "too small"),
        ("starting_point=9999", "Choose 0 to 704"),
        ("demo_until_score=500", "400 or less"),
        ("device=cuda:99", "device=cuda:99"),
        ("device=cpu gradient_backend=nccl", "needs a GPU of its own"),
        ("init_from=cut.demo", "not a checkpoint"),
        ("init_from=absent", "no checkpoint"),
    ],
)
def test_bad_input_is_refused_by_name(refused, arguments, message):
    refused(arguments.split(), message)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("game=pong", "game=montezuma_revenge"),
        ("preset=paper", "preset=backward"),
        ("observation.grey=false", "observation.grey=True"),
        ("demo_until_score=100", "not the one"),
    ],
)
def test_a_run_is_not_resumed_as_something_else(refused, short_run, change, message):
    refused([f"run_dir={short_run}", change], message)


def test_weights_that_do_not_fit_are_refused(refused, short_run):
    refused([f"init_from={short_run}", "policy.kind=gru"], "policy.kind=feedforward")


def test_files_of_a_run_without_its_checkpoint_are_not_overwritten(refused, short_run, tmp_path):
    folder = shutil.copytree(short_run, tmp_path / "run")
    shutil.rmtree(folder / "checkpoints")
    refused([f"run_dir={folder}"], "no checkpoints/latest.pt")


@pytest.mark.parametrize("name", ["train", "evaluate", "demo"])
@pytest.mark.slow
def test_help_shows_examples(name, tmp_path):
    assert (
        f"Examples:\n  python -m montezuma_backward.{name} "
        in finish(command(name, "--help"), cwd=tmp_path).stdout
    )
