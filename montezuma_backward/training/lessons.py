"""The action to imitate at each step of a demo."""

import numpy as np

from montezuma_backward.config import ImitationConfig
from montezuma_backward.emulator import Emulator
from montezuma_backward.envs.atari_replay import AtariReplay
from montezuma_backward.envs.replay import Replay
from montezuma_backward.ppo.imitation import Lesson

_REJOIN_STEPS = 2  # one step to tell the two games apart, and one to forget the button


def lesson(replay: Replay, frames: np.ndarray, config: ImitationConfig) -> Lesson:
    skip, demo = replay.frames_per_step, replay.demo
    # A step's last action: by the next step a jump begun late in this one is already in the air.
    actions = demo.actions[np.minimum(np.arange(0, demo.frames, skip) + skip, demo.frames) - 1]
    if config.release_fire and isinstance(replay, AtariReplay):
        actions = released(replay, actions)
    return Lesson(replay.observations, frames, actions[frames // skip])


def released(replay: AtariReplay, actions: np.ndarray) -> np.ndarray:
    """`actions`, one a step, without FIRE wherever the RAM soon agrees again.

    Where only a new press counts, a demo can walk with the button held and jump by letting go for
    one step. The screen does not show the button, so a policy that copies this jumps at random.
    """
    emulator, actions = Emulator(replay.demo.game), actions.copy()
    names = (action.name.removesuffix("FIRE") or "NOOP" for action in emulator.action_set)
    without_fire = [emulator.action_named(name) for name in names]

    def outcome(step: int, first: int) -> tuple[int, bytes]:
        emulator.restore(replay.state(step))
        played = [first, *actions[step + 1 : step + _REJOIN_STEPS]]
        reward = sum(map(emulator.act, np.repeat(played, replay.frames_per_step)))
        return reward, emulator.ram().tobytes()

    # From the end: letting go early in a long press would make the rest of it a new press.
    for step in reversed(range(len(actions))):
        held, free = actions[step], without_fire[actions[step]]
        if free is not None and free != held and outcome(step, free) == outcome(step, held):
            actions[step] = free
    return actions
