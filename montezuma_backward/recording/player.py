"""What each control does to the tape, tick by tick."""

from collections.abc import Collection, Sequence

from montezuma_backward.recording.controls import choose_action, joystick_parts
from montezuma_backward.recording.tape import Tape

_TICKS_PER_FRAME = (1, 2, 4)
_CHECKED_PER_TICK = 30


class Player:
    """It waits for a move at the start and after a rewind, so that no time is lost there."""

    def __init__(self, tape: Tape, step_frames: int) -> None:
        self._tape, self._step_frames = tape, step_frames
        commands = tape.emulator.commands[: tape.emulator.demo_action_count]
        self._action_names = [command.name for command in commands]
        self._paused, self._waiting, self._departed = False, True, False
        self._slowness = self._ticks = self._rewind_ticks = 0
        self._taps: set[str] = set()  # since the last frame, which in slow motion is ticks ago

    def tick(self, held: Collection[str], pressed: Sequence[str]) -> None:
        for control in pressed:
            self._press(control, held)
        if "rewind" in held:
            self._rewind_ticks += 1
            self._tape.rewind(min(1 + self._rewind_ticks // 30, 16))  # faster the longer it is held
            self._waiting = True
            return
        self._rewind_ticks = 0
        self._ticks += 1
        if not (self._paused or self._waiting):
            self._taps |= set(pressed)
            if self._ticks % _TICKS_PER_FRAME[self._slowness] == 0:
                self._tape.play(choose_action({*held, *self._taps}, self._action_names))
                self._taps.clear()
        if not self._tape.check(_CHECKED_PER_TICK):
            self._waiting = self._departed = True

    def _press(self, control: str, held: Collection[str]) -> None:
        if control == "pause":
            self._paused, self._waiting = not (self._paused or self._waiting), False
        elif control == "step":
            self._paused, self._waiting = True, False
            for _ in range(self._step_frames):
                self._tape.play(choose_action(held, self._action_names))
        elif control == "slow":
            self._slowness = (self._slowness + 1) % len(_TICKS_PER_FRAME)
        elif control == "wait":
            self._waiting = True
        elif joystick_parts([control]):
            self._waiting = False
        self._departed &= self._waiting

    @property
    def figures(self) -> list[tuple[str, str]]:
        tape = self._tape
        return [
            ("score", f"{tape.score:,.10g}"),
            ("lives", str(tape.emulator.lives())),
            ("frame", f"{tape.frames:,}"),
            ("speed", f"{1 / _TICKS_PER_FRAME[self._slowness]:.0%}"),
        ]

    @property
    def notice(self) -> str:
        if self._rewind_ticks:
            return "Rewinding"
        if self._tape.is_over:
            return "Game over. Rewind, or quit."
        if self._paused:
            return "Paused"
        if self._departed:
            return "The play after this did not replay exactly, and is gone. Move to play on."
        return "Move to play." if self._waiting else ""
