"""A game that can be played, rewound and played on, and always gives a demo that replays."""

import zlib
from array import array
from dataclasses import replace

import numpy as np

from montezuma_backward.demos.demo import CHECKPOINT_FRAMES, Demo
from montezuma_backward.demos.schema import MAX_FRAMES
from montezuma_backward.envs.atari.emulator import Emulator

_SNAPSHOT_FRAMES = 30


class Tape:
    """Rewinding restores states, which in a few games is not always exact. So a second console,
    which is never restored, replays the tape behind the player: see `check`.
    """

    def __init__(self, demo: Demo) -> None:
        """Stand at the end of `demo`, which is verified on the way."""
        self._demo, self.emulator = demo, demo.emulator_at(0)
        self.emulator.restore(self.emulator.power_on_state)  # refuses a game that cannot rewind
        self.edits = 0
        self._patches = dict(demo.patches)
        self._actions, self._rewards = array("q"), array("d")
        self._lives, self._scores, self._ram_sums = array("q"), array("d", [0]), array("L")
        self._snapshots = [self.emulator.pack()]
        self._power_on_screen = self.emulator.screen()
        self._forget_checks()
        for frame in demo.replay(self.emulator):
            self._note(int(demo.actions[frame - 1]), demo.rewards[frame - 1])
            if self.emulator.game_over():
                break

    @property
    def frames(self) -> int:
        return len(self._actions)

    @property
    def score(self) -> float:
        return self._scores[-1]

    @property
    def is_over(self) -> bool:
        return self.emulator.game_over() or self.frames >= MAX_FRAMES

    def screen(self) -> np.ndarray:
        return self.emulator.screen() if self.frames else self._power_on_screen

    def play(self, action: int) -> None:
        if not self.is_over:
            self._note(action, self.emulator.act(action))

    def _note(self, action: int, reward: float) -> None:
        self._actions.append(action)
        self._rewards.append(reward)
        self._scores.append(self.score + reward)
        self._lives.append(self.emulator.lives())
        self._ram_sums.append(zlib.crc32(self.emulator.ram().data))
        if self.frames % _SNAPSHOT_FRAMES == 0:
            self._snapshots.append(self.emulator.pack())
        self.edits += 1

    def _replay_frame(self, emulator: Emulator, frame: int) -> int:
        reward = emulator.act(self._actions[frame])
        emulator.write_ram(self._patches.get(frame + 1, {}))
        return reward

    def _cut(self, frames: int) -> None:
        for column in (self._actions, self._rewards, self._lives, self._ram_sums):
            del column[frames:]
        del self._scores[frames + 1 :], self._snapshots[frames // _SNAPSHOT_FRAMES + 1 :]
        self._patches = {at: ram for at, ram in self._patches.items() if at <= frames}
        if frames < self._checked:
            self._forget_checks()
        self.edits += 1

    def rewind(self, frames: int) -> None:
        self._cut(max(self.frames - frames, 0))
        # Strictly earlier: only playing a frame draws the screen.
        snapshot = max(self.frames - 1, 0) // _SNAPSHOT_FRAMES
        self.emulator.unpack(self._snapshots[snapshot])
        for frame in range(snapshot * _SNAPSHOT_FRAMES, self.frames):
            self._replay_frame(self.emulator, frame)

    def _forget_checks(self) -> None:
        self._witness: Emulator | None = None
        self._checked = 0
        self._checkpoints: dict[int, bytes] = {}

    def check(self, frames: int = MAX_FRAMES) -> bool:
        """Verify up to that many more frames. At one that departs from what the player saw, end
        the tape on what really happens there, and return False.
        """
        for frame in range(self._checked, min(self._checked + frames, self.frames)):
            witness = self._witness = self._witness or self._demo.emulator_at(0)
            reward = self._replay_frame(witness, frame)
            seen = (self._rewards[frame], self._ram_sums[frame])
            if (reward, zlib.crc32(witness.ram().data)) != seen:
                action, patches = self._actions[frame], self._patches
                self._cut(frame)
                self._patches = {at: ram for at, ram in patches.items() if at <= frame + 1}
                self.emulator = witness
                self._note(action, reward)
                self._forget_checks()
                return False
            self._checked = frame + 1
            if self._checked % CHECKPOINT_FRAMES == 0:
                self._checkpoints[self._checked] = witness.save()
        return True

    def demo(self, origin: str) -> Demo:
        actions, rewards, lives = map(np.array, (self._actions, self._rewards, self._lives))
        checkpoints, patches = dict(self._checkpoints), dict(self._patches)
        demo = Demo(self.emulator.game, actions, rewards, lives, checkpoints, patches, origin)
        return replace(demo, mode=self._demo.mode, difficulty=self._demo.difficulty)
