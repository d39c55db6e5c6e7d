"""Find how a recording's steps become frames, by replaying it until it gives what it records."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from montezuma_backward.demos.legacy import RESET_SHIFT_FRAMES
from montezuma_backward.demos.recordings import Recording
from montezuma_backward.demos.schema import MAX_FRAMES
from montezuma_backward.envs.atari.corrections import unwrapped
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.full_actions import FullActionSet

_COMMON_SKIPS, _OTHER_SKIPS = (4, 1), (2, 3, 5, 6, 8)
_MAX_NOOPS = 30


class Reading(NamedTuple):
    frame_skip: int
    full_action_space: bool
    noops: int = 0  # frames before the first action; below 0, frames of the recording to drop
    late_rewards: bool = False  # whether each row has the reward of the row before

    def __str__(self) -> str:
        actions = "the 18-action set" if self.full_action_space else "the game's minimal action set"
        parts = [f"frame skip {self.frame_skip}", actions]
        parts += [f"after no-ops to frame {self.noops}"] * (self.noops > 0)
        parts += [f"without its first {-self.noops} frames"] * (self.noops < 0)
        return ", ".join(parts + ["rewards noted one step late"] * self.late_rewards)


class Attempt(NamedTuple):
    reading: Reading
    actions: list[int]  # one for each frame played
    confirmed_frames: int  # up to the last reward or checkpoint that matched
    confirmed: int  # how many did
    score: float
    steps: int  # of the recording that were played
    departure: str | None  # None if all of it replays


def has_evidence(recording: Recording) -> bool:
    return bool(recording.ram) or (recording.rewards is not None and bool(recording.rewards.any()))


def readings(recording: Recording, action_count: int) -> Iterator[Reading]:
    """The likeliest first. Each costs a replay to the first reward, so not all are combined."""
    given = recording.frame_skip
    common, others = ([given], []) if given else (_COMMON_SKIPS, _OTHER_SKIPS)
    by_frame = [skip for skip in common if skip == 1]  # as people played on old emulators
    sets = [False, True] if action_count < 18 else [False]
    if recording.actions.max() >= action_count or recording.full_action_space is not None:
        sets = [recording.actions.max() >= action_count or bool(recording.full_action_space)]
    for skips, noops, late in (
        (common, (0,), False),
        (by_frame, (-RESET_SHIFT_FRAMES,), False),
        (others, (0,), False),
        (common, (0,), True),
        (common, (*range(1, _MAX_NOOPS + 1), -RESET_SHIFT_FRAMES), False),
        (by_frame, (-RESET_SHIFT_FRAMES,), True),
    ):
        for skip, full, count in product(skips, sets, noops):
            yield Reading(skip, bool(full), count, late)


def attempt(emulator: Emulator, recording: Recording, reading: Reading) -> Attempt:
    """Play until the recording ends or departs, or the game is over."""
    emulator.restore(emulator.power_on_state)
    full_set = FullActionSet(emulator) if reading.full_action_space else None
    rewards = (
        None if recording.rewards is None else unwrapped(recording.rewards, emulator.counter_size)
    )
    if rewards is not None and reading.late_rewards:
        rewards = np.append(rewards[1:], np.nan)
    # Wrappers often keep only a reward's sign.
    clipped = rewards is not None and np.nanmax(abs(rewards), initial=0) == 1
    played = [emulator.noop] * max(reading.noops, 0)
    scores = emulator.hold(emulator.noop, len(played))
    to_drop, confirmed, confirmed_frames, departure, step = max(-reading.noops, 0), 0, 0, None, 0
    for step, action in enumerate(recording.actions.tolist(), 1):
        frames, to_drop, reward = (
            max(reading.frame_skip - to_drop, 0),
            max(to_drop - reading.frame_skip, 0),
            0,
        )
        for _ in range(frames):
            if not emulator.game_over():
                played.append(full_set.own_action(action) if full_set else action)
                reward += emulator.act(played[-1])
        scores.append(reward)
        recorded = np.nan if rewards is None else rewards[step - 1]
        if not (np.isnan(recorded) or recorded == (np.sign(reward) if clipped else reward)):
            departure = f"it records a reward of {recorded:g}, but the game gives {reward:g}"
        elif step in recording.ram and (recording.ram[step] != emulator.ram()).any():
            departure = "the console's RAM is not that of its checkpoint"
        elif step in recording.ram or abs(recorded) > 0:
            confirmed, confirmed_frames = confirmed + 1, len(played)
        if departure or emulator.game_over() or len(played) > MAX_FRAMES:
            break
    unseen = max(recording.ram, default=0) > step or (
        rewards is not None and (abs(rewards[step:]) > 0).any()
    )
    if unseen and not departure and len(played) <= MAX_FRAMES:
        departure = "the game is over, but the recording goes on to score"
    return Attempt(reading, played, confirmed_frames, confirmed, sum(scores), step, departure)


def best_attempt(emulator: Emulator, recording: Recording) -> Attempt:
    """The first that replays, or else the one that confirms the most."""
    best = None
    for reading in readings(recording, len(emulator.action_set)):
        tried = attempt(emulator, recording, reading)
        if tried.departure is None and (tried.confirmed or not has_evidence(recording)):
            return tried
        if tried.departure and (best is None or tried.confirmed > best.confirmed):
            best = tried
    assert best is not None
    return best
