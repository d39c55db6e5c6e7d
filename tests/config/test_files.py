import pytest
import yaml
from support import FIRST_ROOM, TINY, metrics, read_arguments, run

from montezuma_backward import explore
from montezuma_backward.config.compose import split_arguments
from montezuma_backward.config.files import ConfigFiles, take_flags
from montezuma_backward.config.sweep import read_sweep
from montezuma_backward.errors import UserError


def config_of(*arguments):
    flags, arguments = take_flags(list(map(str, arguments)))
    return read_arguments(arguments, ConfigFiles(flags.config_dir))[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(tmp_path, encoding):
    text = "game: Pong\ndemo: é ${x}.demo\ntotal_frames: 5e6\nppo:\n  clip: 3e-1\n  epochs: 7\n"
    (tmp_path / "a.yaml").write_text(text, encoding, newline="\r\n")
    config = config_of(f"config={tmp_path / 'a.yaml'}", "ppo.epochs=9")
    typed = (f"demo={tmp_path}/é ${{x}}.demo", "total_frames=5000000", "ppo.clip=0.3")
    assert config == config_of("game=pong", *typed, "ppo.epochs=9")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("demo: é".encode("cp1252"), "not YAML in UTF-8"),
        (b"ppo:\n\tclip: 1", "line 2"),
        (b"seed=1", "key: value"),
        (b"ppo: {clipp: 1}", "no key called 'ppo.clipp'"),
        (b"ppo: 3", "ppo=3"),
    ],
)
def test_a_bad_config_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(UserError, match=message):
        config_of(f"config={tmp_path / 'a.yaml'}")


def test_a_runs_own_config_describes_it(short_run, tmp_path):
    saved = yaml.safe_load((short_run / "config.yaml").read_text())
    config = config_of(f"config={short_run / 'config.yaml'}", f"run_dir={tmp_path}")
    assert config.model_dump(mode="json") == saved | {"run_dir": str(tmp_path)}


def test_users_add_games_and_presets_that_build_on_the_bundled(tmp_path):
    files = {
        "game/Temple.yaml": "defaults: [montezuma]\ndemo: ../t.demo\nsearch: {rollout_frames: 8}",
        "game/breakout.yml": "play: {fire_on_reset: true}",
        "preset/calm.yaml": "defaults: [guided]\nppo: {learning_rate: 1e-5}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8-sig")
    config = config_of("--config-dir", tmp_path, "game=temple", "preset=calm")
    assert (config.game, config.preset) == ("montezuma_revenge", "calm")
    assert config.demo == f"{tmp_path}/game/../t.demo"
    assert config.tracking.enabled and config.tracking.fields and config.ppo.learning_rate == 1e-5
    assert config_of(f"--config-dir={tmp_path}", "game=ALE/Breakout-v5").play.fire_on_reset
    search = explore.read_arguments(["-cd", str(tmp_path), "game=temple"]).search
    assert (search.cells, search.rollout_frames) == ("ram", 8)
    with pytest.raises(UserError, match="finds no game"):
        config_of("--config-dir", tmp_path / "game")


def test_a_sweep_gives_each_combination_its_own_folder():
    typed = ["seed=range(2)", "demo=a/x.demo,b/x.demo", "policy.steps_back=[1,2]", "run_dir=/s,t"]
    runs = read_sweep(split_arguments(typed)).runs
    assert list(runs[1].values())[:3] == ["0", "b/x.demo", "[1,2]"]
    assert runs[0]["run_dir"] == "/s,t/seed=0,demo=x"
    assert len({keys["run_dir"] for keys in runs}) == len(runs) == 4
    with pytest.raises(UserError, match="1 to 1,000 runs"):
        read_sweep({"seed": "range(1000000000)"})


@pytest.mark.slow
def test_a_sweep_trains_resumes_and_evaluates_every_run(tmp_path):
    sweep = ("--multirun", *TINY, f"demo={FIRST_ROOM}", "seed=1,2", f"run_dir={tmp_path}")
    run("train", *sweep, "total_frames=1", ranks=2)
    assert run("train", *sweep, "total_frames=600").count("Resuming") == 2
    first, second = (metrics(tmp_path / f"seed={seed}") for seed in (1, 2))
    assert [row["frames"] for row in first] == [row["frames"] for row in second] == [512, 768]
    assert first[0]["value_loss"] != second[0]["value_loss"]
    briefly = ("episodes=1", "max_episode_frames=8", "video=false", "processes=1")
    output = run("evaluate", "checkpoint=.", *briefly, cwd=tmp_path)
    assert "Across 2 seeds (bootstrap): seed=1; seed=2" in output
