import subprocess
import sys

import pytest

from montezuma_backward import Demo
from montezuma_backward.config import ObservationConfig
from montezuma_backward.envs.atari.cache import LIMIT_VARIABLE
from montezuma_backward.envs.atari.replay import AtariReplay
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import CACHE_VARIABLE

JOB = """
from montezuma_backward import Demo
from montezuma_backward.config import ObservationConfig
from montezuma_backward.envs.atari.replay import AtariReplay

replay = AtariReplay(Demo("pong", [0] * 8, [0] * 8), ObservationConfig())
print(replay.folder.name, flush=True)
input()
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path))


def use(action):
    return AtariReplay(Demo("pong", [action] * 8, [0] * 8), ObservationConfig()).folder


def test_the_least_recently_used_replay_goes_first(monkeypatch):
    first, second = use(0), use(1)
    size = sum(file.stat().st_size for file in first.iterdir())
    monkeypatch.setenv(LIMIT_VARIABLE, str(2.5 * size / 1e9))
    use(0)
    assert [folder.exists() for folder in (use(2), first, second)] == [True, True, False]


def test_a_running_jobs_replay_and_foreign_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "0")
    (tmp_path / "mine.demo").write_text("mine")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", JOB], **pipes) as job:
        held = tmp_path / job.stdout.readline().strip()
        use(1)
        assert (held / "states").exists()
        job.kill()
    use(1)
    assert not held.exists()
    assert (tmp_path / "mine.demo").exists()


@pytest.mark.parametrize("limit", ["lots", "-1", "nan"])
def test_a_limit_that_is_no_size_is_refused(limit, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, limit)
    with pytest.raises(UserError, match="number of gigabytes"):
        use(0)
