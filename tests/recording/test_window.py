"""The recorder in a real window on a virtual screen, driven by real key presses."""

import os
import shutil
import subprocess
import sys
import time
from itertools import groupby

import numpy as np
import pytest
from PIL import ImageGrab
from support import FIRST_ROOM, ROOT, TINY, eventually, finish, metrics, refusal, run

from montezuma_backward import Demo
from montezuma_backward.envs.atari.emulator import Emulator

pytestmark = pytest.mark.slow
KEYS = {"UP": "Up", "DOWN": "Down", "LEFT": "Left", "RIGHT": "Right", "FIRE": "space"}


class Recorder:
    def __init__(self, desktop, out, *arguments):
        self.desktop, self.out = desktop, out
        script = ROOT / "scripts" / "record_demo.py"
        argv = [sys.executable, script, f"out={out}", "save_seconds=0.05", *arguments]
        self.process = subprocess.Popen(argv, env=desktop, stdout=subprocess.PIPE, text=True)
        eventually(lambda: self.screenshot().any())
        self.do("mousemove", 600, 350)  # with no window manager, keys go where the pointer is

    def do(self, *words):
        finish(["xdotool", *map(str, words)], env=self.desktop)

    def screenshot(self):
        assert self.process.poll() is None
        return np.asarray(ImageGrab.grab(xdisplay=self.desktop["DISPLAY"]))

    def saved_frames(self):
        return Demo.load(self.out).frames if self.out.exists() else 0

    def step_through(self, actions):
        """Each run of one action: hold its keys, and press the step key."""
        names, frames = Emulator("montezuma").action_set, self.saved_frames()
        for action, steps in groupby(actions[::4]):
            keys = [key for part, key in KEYS.items() if part in names[action].name]
            count = len(list(steps))
            if keys:
                self.do("keydown", *keys)
            self.do("key", *["n"] * count)
            frames += 4 * count
            eventually(lambda frames=frames: self.saved_frames() == frames)
            if keys:
                self.do("keyup", *keys)
                time.sleep(0.02)

    def quit(self):
        self.do("key", "Escape")
        output, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        return output


@pytest.fixture
def recorder(desktop, tmp_path):
    opened = []

    def open_recorder(*arguments):
        opened.append(Recorder(desktop, tmp_path / "my démo.demo", *arguments))
        return opened[-1]

    yield open_recorder
    for one in opened:
        one.process.kill()
        one.process.wait()
        eventually(lambda: not np.asarray(ImageGrab.grab(xdisplay=desktop["DISPLAY"])).any())


def test_a_key_is_fetched_by_key_presses_and_trained_on(recorder, first_room, tmp_path):
    window = recorder("game=montezuma")
    before = window.screenshot()
    window.do("key", "n")
    eventually(lambda: window.saved_frames() == 4)
    window.do("keydown", "r", "sleep", 1, "keyup", "r")
    route = first_room.until_score(100).actions
    window.out.unlink()  # an empty tape is not saved
    window.step_through(route)
    assert (window.screenshot() != before).any(axis=2).mean() > 0.002
    assert "100 points" in window.quit()
    assert Demo.load(window.out).verify().actions[: len(route)].tolist() == route.tolist()
    run("train", *TINY, f"demo={window.out}", f"run_dir={tmp_path / 'run'}", "total_frames=500")
    assert metrics(tmp_path / "run")[-1]["frames"] >= 500


def test_live_play_with_rewinds_and_remapped_keys_survives_a_kill(recorder):
    window = recorder("game=pong", "keys.fire=x", "keys.rewind=[z,1]")
    for key in ("x", "Left", "Right"):
        frames = window.saved_frames()
        window.do("keydown", key)
        eventually(lambda frames=frames: window.saved_frames() > frames + 60)
        window.do("key", "p", "keyup", key, "sleep", 0.3)
        frames = window.saved_frames()
        window.do("keydown", "z")
        eventually(lambda frames=frames: window.saved_frames() < frames - 3)
        window.do("keyup", "z", "key", "p", "sleep", 0.1)
    window.process.kill()
    window.process.wait()
    assert {1, 2, 3} <= set(Demo.load(window.out).verify().actions.tolist())


def test_a_demo_is_continued_in_place_only_when_asked(recorder, desktop, first_room, tmp_path):
    out = shutil.copy(FIRST_ROOM, tmp_path / "my démo.demo")
    assert "exists" in refusal("record", f"out={out}", env=desktop)
    window = recorder(f"from_demo={out}")
    window.do("key", "n")
    eventually(lambda: window.saved_frames() == first_room.frames + 4)
    assert "Another job" in refusal("record", f"out={out}", f"from_demo={out}", env=desktop)
    window.process.terminate()
    assert window.process.wait(60) == 0
    assert Demo.load(out).verify().until_frame(first_room.frames).digest == first_room.digest
    assert Demo.load(f"{out}.1.bak").digest == first_room.digest


def test_a_gamepad_steers_fires_and_can_be_unplugged(desktop):
    code = """
import ctypes, pygame, psutil
from montezuma_backward.recording.config import GamepadConfig, KeysConfig
from montezuma_backward.recording.controls import Controls
from montezuma_backward.runtime.desktop import open_display
open_display("")
controls = Controls(KeysConfig(), GamepadConfig())
sdl = ctypes.CDLL(next(m.path for m in psutil.Process().memory_maps() if "libSDL2-2" in m.path))
sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
index = sdl.SDL_JoystickAttachVirtual(0, 2, 8, 1)
pad = ctypes.c_void_p(sdl.SDL_JoystickOpen(index))
def held():
    controls.read(); controls.read()
    return sorted(controls.held)
assert held() == []
sdl.SDL_JoystickSetVirtualAxis(pad, 0, -30000)
sdl.SDL_JoystickSetVirtualAxis(pad, 1, 3000)
sdl.SDL_JoystickSetVirtualButton(pad, 0, 1)
assert held() == ["fire", "left"], held()
sdl.SDL_JoystickSetVirtualAxis(pad, 0, 0)
sdl.SDL_JoystickSetVirtualHat(pad, 0, 1)
sdl.SDL_JoystickSetVirtualButton(pad, 4, 1)
assert held() == ["fire", "rewind", "up"], held()
sdl.SDL_JoystickDetachVirtual(index)
print(held())
"""
    unfocused = desktop | {"SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1"}
    assert finish([sys.executable, "-c", code], env=unfocused).stdout.endswith("[]\n")


@pytest.mark.parametrize(
    ("argument", "message"),
    [("keys.fire=spcae", "no key called 'spcae'"), ("keys.fire=w", "keys.up and keys.fire")],
)
def test_impossible_keys_are_refused(desktop, tmp_path, argument, message):
    assert message in refusal("record", argument, env=desktop, cwd=tmp_path)


def test_with_no_display_it_says_so(tmp_path):
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "SDL_VIDEODRIVER")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    assert "no display" in refusal("record", env=environment, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
