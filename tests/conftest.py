import os
import shutil
import subprocess

import pytest
import torch
from hypothesis import settings
from support import FIRST_ROOM, TINY, run

from montezuma_backward import Demo
from montezuma_backward.runtime.files import CACHE_VARIABLE

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("long", deadline=None, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"  # tests run side by side, and idle threads would spin


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Also for a run that trains in this process, and would take every core."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "set_num_threads", lambda _: None)
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ[CACHE_VARIABLE] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def first_room():
    return Demo.load(FIRST_ROOM)


@pytest.fixture(scope="session")
def short_run(tmp_path_factory, private_cache, one_thread):
    """A finished run folder. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("short") / "run"
    run("train", *TINY, f"run_dir={folder}", "total_frames=2e3")
    return folder


@pytest.fixture
def copy(short_run, tmp_path):
    return shutil.copytree(short_run, tmp_path / "a ${copy}, é")


@pytest.fixture(scope="module")
def desktop():
    """The environment of a process that is to use the virtual screen."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    argv = [
        "Xvfb",
        "-displayfd",
        "1",
        "-screen",
        "0",
        "1200x700x24",
        "-nolisten",
        "tcp",
        "-noreset",
    ]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        display = f":{int(server.stdout.readline())}"
        yield os.environ | {"DISPLAY": display, "SDL_VIDEODRIVER": "x11"}
        server.terminate()
