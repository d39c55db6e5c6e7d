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

# Each has a quicker neighbour that runs most of the same code.
LONG = (
    "test_stable_baselines3_moves_the_starting_point",
    "test_a_gru_is_tracked_by_the_screen_in_workers_and_its_agent_plays",
    "test_the_curriculum_opens_a_lock[feedforward-1]",
    "test_under_pmix_a_stop_that_takes_too_long_is_queued_again_and_resumes",
    "test_it_trains[guided]",
    "test_it_replays_from_power_on_with_no_patch_and_no_lost_life[montezuma-long]",
    "test_a_weight_that_has_fallen_to_0_acts_as_one_that_is_0[entropy]",
    "test_a_pages_commands_run_in_order[configuration]",
    "test_a_pages_commands_run_in_order[training]",
    "test_with_no_budget_it_ends_at_mastery_and_shows_live_progress_on_a_terminal",
    "test_a_signal_to_open_mpi_loses_no_finished_update[USR1]",
    "test_the_start_rules_example_runs_as_a_script",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in LONG:
            item.add_marker(pytest.mark.long)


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
