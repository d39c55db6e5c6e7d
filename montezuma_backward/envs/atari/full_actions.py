"""Play actions of the console's full set of 18 with only those of a game's minimal set."""

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator

_OPPOSITES = {"UP": "DOWN", "DOWN": "UP", "LEFT": "RIGHT", "RIGHT": "LEFT"}


def _parts(action_name: str) -> set[str]:
    return {part for part in (*_OPPOSITES, "FIRE") if part in action_name}


class FullActionSet:
    """An action that the game lacks becomes the part of it that now changes the RAM most alike.

    Breakout cannot move and fire at once. So it fires only where that counts, and makes up for
    the lost frame of movement as soon as it can.
    """

    def __init__(self, emulator: Emulator) -> None:
        self._emulator, self._full = emulator, emulator.ale.getLegalActionSet()
        self._names = [command.name for command in emulator.commands[: emulator.demo_action_count]]
        own, self._choices = [_parts(name) for name in self._names], []
        for action in self._full:
            within = [parts for parts in own if parts <= _parts(action.name)]
            largest = [parts for parts in within if not any(parts < other for other in within)]
            self._choices.append([own.index(parts) for parts in largest])
        self._owed: list[str] = []

    def own_action(self, full_action: int) -> int:
        """For the next frame."""
        choices, names = self._choices[full_action], self._names
        action = choices[0] if len(choices) == 1 else self._most_alike(full_action, choices)
        if names[action] == "FIRE":
            self._owed += [names[other] for other in choices if names[other] in _OPPOSITES]
        elif self._owed and names[action] in ("NOOP", _OPPOSITES[self._owed[0]]):
            owed = self._owed.pop(0)
            return names.index(owed if names[action] == "NOOP" else "NOOP")
        return action

    def _most_alike(self, full_action: int, choices: list[int]) -> int:
        emulator, state, after = self._emulator, self._emulator.save(), []
        moves_first = sorted(choices, key=lambda choice: "FIRE" in self._names[choice])
        for command in (self._full[full_action], *(emulator.commands[c] for c in moves_first)):
            emulator.ale.act(command)
            after.append(emulator.ram())
            emulator.restore(state)
        return moves_first[int((np.array(after[1:]) != after[0]).sum(axis=1).argmin())]
