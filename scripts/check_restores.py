"""Check in every ALE game, or those named, that a restored game plays on as the straight one.

Play is random, and begins again at the game's end. Prints the games that are exceptions.
"""

import argparse

import numpy as np

from montezuma_backward.envs.atari.emulator import Emulator, is_mid_frame, rom_checksums
from montezuma_backward.envs.atari.restoring import random_actions, restores_exactly
from montezuma_backward.errors import UserError

PLAY_FRAMES, CHECK_FRAMES = 400, 48


def exceptions(game: str, frames: int) -> list[str]:
    straight, other, random = Emulator(game), Emulator(game), np.random.default_rng(0)
    departures, mid_frames = [], 0
    for frame in range(0, frames, PLAY_FRAMES + CHECK_FRAMES):
        for number, action in enumerate(random_actions(straight, PLAY_FRAMES, random)):
            straight.act(action)
            mid_frames += number % 8 == 7 and is_mid_frame(straight.save())
        if straight.game_over():
            straight = Emulator(game)
        elif not is_mid_frame(straight.save()):
            actions = random_actions(straight, CHECK_FRAMES, random)
            if not restores_exactly(straight, other, actions):
                departures.append(frame + PLAY_FRAMES)
    found = [f"departs after restores at frames {departures}"] * bool(departures)
    found += ["starts in mid-frame"] * is_mid_frame(other.power_on_state)
    return found + [f"{mid_frames} sampled states are in mid-frame"] * bool(mid_frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=sorted(rom_checksums()))
    parser.add_argument("--frames", type=int, default=10_000, help="of play in each game")
    options, exact = parser.parse_args(), 0
    for game in options.games:
        try:
            found = exceptions(game, options.frames)
        except UserError as error:
            found = [str(error)]
        if found:
            print(f"{game}: {'; '.join(found)}", flush=True)
        exact += not found
    print(f"{exact} of {len(options.games)} games had no exception.")


if __name__ == "__main__":
    main()
