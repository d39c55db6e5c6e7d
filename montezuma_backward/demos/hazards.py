"""What in a demo will hurt training, in words for its user."""

import numpy as np

from montezuma_backward.demos.replay import Patches

# At the default discount, a reward this far ahead is worth a twentieth.
LONG_WAIT_FRAMES = 1200


def of_cut(frames: int, cut_frames: int) -> list[str]:
    if not cut_frames:
        return []
    return [
        f"The game is over at frame {frames:,}, so the {cut_frames:,} actions after it are cut."
    ]


def of_patches(patches: Patches) -> list[str]:
    if not patches:
        return []
    if len(patches) == 1:
        return [
            f"The demo replays only with a RAM patch at frame {max(patches):,}. It can be "
            "trained on, but an agent that plays without it meets a slightly different game."
        ]
    return [
        f"The demo replays only with RAM patches at {len(patches):,} frames, as when it "
        "was recorded on another revision of the ROM. It can be trained on, but no agent can "
        "follow it from the game's start."
    ]


def is_race(rewards: np.ndarray) -> bool:
    """As in Skiing: nothing is ever gained, and time costs points until the game is over."""
    return bool(rewards.size and rewards.max() <= 0 and (rewards < 0).mean() > 0.5)


def _waits(rewards: np.ndarray) -> np.ndarray:
    """The frames before each positive reward, since the one before."""
    return np.diff(np.flatnonzero(rewards > 0) + 1, prepend=0)


def longest_wait(rewards: np.ndarray) -> tuple[int, int]:
    """Its first frame and its length."""
    waits = _waits(rewards)
    return (int(waits[: waits.argmax()].sum()), int(waits.max())) if waits.size else (0, 0)


def of_rewards(rewards: np.ndarray) -> list[str]:
    waits = _waits(rewards)
    if is_race(rewards):
        return []
    if not waits.size:
        return ["The demo never gains a reward, so it cannot be trained on."]
    first, length = longest_wait(rewards)
    if length <= LONG_WAIT_FRAMES:
        return []
    return [
        f"Gaps of over {LONG_WAIT_FRAMES:,} frames without reward: "
        f"{(waits > LONG_WAIT_FRAMES).sum():,}. The longest is {length:,} frames, from frame "
        f"{first:,}. Learning is slow there; a ppo.discount nearer 1 may help."
    ]


def lost_life_frames(lives: np.ndarray | None) -> np.ndarray:
    """`lives` begins at frame 1, as a demo's does."""
    return np.flatnonzero(np.diff([] if lives is None else lives) < 0) + 2


def of_lives(lives: np.ndarray | None) -> list[str]:
    losses = lost_life_frames(lives)
    if not losses.size:
        return []
    return [
        f"Lives lost: {losses.size:,}, the first at frame {losses[0]:,}. An agent may learn to "
        "lose them too. Trim the demo before that, or record on from there."
    ]
