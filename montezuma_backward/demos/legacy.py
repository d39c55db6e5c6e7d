"""Make a demo recorded in 2018, on atari-py, replay on today's emulator."""

from typing import NamedTuple

import numpy as np

from montezuma_backward.demos.replay import Patches, ReplayError, replay
from montezuma_backward.demos.schema import DemoFile
from montezuma_backward.envs.atari.corrections import counter_size, unwrapped
from montezuma_backward.envs.atari.emulator import RAM_BYTES, Emulator

# ALE's reset has been this much longer since its version 0.6.
RESET_SHIFT_FRAMES = 4
_RAM_MARK = b"M6532" + RAM_BYTES.to_bytes(4, "little")


class Repair(NamedTuple):
    dropped_frames: int
    patches: Patches


def recorded_rom(file: DemoFile) -> str:
    """The md5 of the ROM that the first checkpoint names, if there is one."""
    return file.checkpoints[0][28:60].decode("latin1") if file.checkpoints else ""


def recorded_ram(state: bytes) -> np.ndarray | None:
    """Read the RAM out of an old state, which would crash ALE if it were restored."""
    values = state.partition(_RAM_MARK)[2][: 4 * RAM_BYTES]
    return np.frombuffer(values, "<u4").astype(np.uint8) if len(values) == 4 * RAM_BYTES else None


def find_repair(file: DemoFile, game: str) -> Repair:
    """The least that gives every recorded reward: nothing, else a shift, else RAM patches."""
    actions, rewards = np.array(file.actions), unwrapped(np.array(file.rewards), counter_size(game))
    failures = []
    for dropped in (0, RESET_SHIFT_FRAMES):
        if dropped >= len(actions) or rewards[:dropped].any():
            continue
        try:
            for _ in replay(Emulator(game), actions[dropped:], rewards[dropped:], {}):
                pass
            return Repair(dropped, {})
        except ReplayError as failure:
            failures.append(failure)
    if not file.checkpoints:
        raise failures[0]

    states = dict(zip(file.checkpoint_action_nr, file.checkpoints, strict=True))
    emulator = Emulator(game)
    patches = {}
    for frame in replay(emulator, actions, rewards, {}):
        if frame in states and (ram := recorded_ram(states[frame])) is not None:
            changed = np.flatnonzero(ram != emulator.ram())
            if changed.size:
                patches[frame] = {int(address): int(ram[address]) for address in changed}
                emulator.write_ram(patches[frame])
    return Repair(0, patches)
