"""The emulator as the search uses it: a whole step at a time."""

from montezuma_backward.emulator import Emulator

STEP_FRAMES = 4  # as an agent acts, so that it can repeat a found demo exactly


class Console(Emulator):
    def step(self, action: int) -> list[int]:
        """The reward of each frame."""
        act, command = self.ale.act, self.action_set[action]
        return [act(command) for _ in range(STEP_FRAMES)]
