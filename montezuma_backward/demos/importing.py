"""Turn any recording into demos that replay, or say why it does not."""

import os
from dataclasses import replace
from pathlib import Path

from montezuma_backward.demos import legacy, minari_datasets, schema, trajectories
from montezuma_backward.demos.alignment import Attempt, best_attempt, has_evidence
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.recordings import (
    MAX_EPISODES,
    READERS,
    Recording,
    episodes_of,
    read_recordings,
)
from montezuma_backward.demos.safe_pickle import load_dict
from montezuma_backward.demos.trajectories import Imported
from montezuma_backward.envs.atari.emulator import Emulator, find_game, resolve_game, rom_checksums
from montezuma_backward.envs.tasks.making import find_spec
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import or_bundled

MAX_FRAME_SKIP = 60
_NEEDS_ENV = (
    "It is not a demo. If it is a list of trajectories, name their environment with --game or "
    "game=, such as adroit_door."
)


def import_demos(
    path: str | os.PathLike[str],
    game: str | None = None,
    frame_skip: int | None = None,
    full_action_space: bool | None = None,
    partial: bool = False,
    mode: int | None = None,
    difficulty: int | None = None,
) -> list[Demo]:
    """A demo for each episode of a recording, whose `origin` says how it was read.

    With `partial`, an episode that departs from its rewards is kept as far as it replays.
    """
    episodes = import_episodes(path, game, frame_skip, full_action_space, partial, mode, difficulty)
    if trajectories.is_trajectory_list(file := or_bundled(path, "demos")):
        return trajectories.kept_demos(file, episodes)
    for number, (demo, note) in enumerate(episodes, 1):
        if demo is None:
            which = f"Episode {number}: " if len(episodes) > 1 else ""
            raise UserError(f"Cannot use {path}. {which}{note}")
    return [demo for demo, _ in episodes if demo]


def import_episodes(
    path: str | os.PathLike[str],
    game: str | None,
    frame_skip: int | None,
    full_action_space: bool | None,
    partial: bool,
    mode: int | None = None,
    difficulty: int | None = None,
) -> list[Imported]:
    file = or_bundled(path, "demos")
    if frame_skip is not None and frame_skip not in range(1, MAX_FRAME_SKIP + 1):
        raise UserError(f"The frame skip must be 1 to {MAX_FRAME_SKIP}, not {frame_skip}.")
    if trajectories.is_trajectory_list(file):
        if not (env := env_named(game)):
            raise UserError(f"Cannot use {file}. {_NEEDS_ENV}")
        return trajectories.read(file, find_spec(env))
    try:
        recordings = _recordings(file)
    except UserError as error:
        raise UserError(f"Cannot use {file}. {error}") from error
    if recordings is None:
        return [Imported(Demo.load(file, game).verify(env_named(game)), "It is a demo already.")]
    first, episodes = recordings[0], []
    mode = first.mode if mode is None else mode
    difficulty = first.difficulty if difficulty is None else difficulty
    emulator = Emulator(_game(file, first, game), mode=mode, difficulty=difficulty)
    for recording in recordings:
        skip = frame_skip or recording.frame_skip
        full = recording.full_action_space if full_action_space is None else full_action_space
        episodes.append(
            _imported(
                emulator, replace(recording, frame_skip=skip, full_action_space=full), partial
            )
        )
    return episodes


def env_named(name: str | None) -> str | None:
    """The environment that a `--game` stands for, if it is no Atari game."""
    if not name or find_game(name):
        return None
    from montezuma_backward.config.files import ConfigFiles  # these load Hydra
    from montezuma_backward.envs.games import find

    return name if ":" in name else find(name, ConfigFiles()).env


def is_recording(path: Path) -> bool:
    """By its name, unless it is a pickle. An old demo with no rewards is not found this way."""
    if path.suffix.lower() in READERS and path.is_file():
        with path.open("rb") as file:
            if file.read(1) != b"\x80":
                return True
    return trajectories.is_trajectory_list(path) or minari_datasets.is_dataset(path)


def stated_game(path: Path) -> str:
    """That of a recording, found without replaying it."""
    recordings = _recordings(path)
    return _game(path, recordings[0] if recordings else None, None)


def stated_variant(path: Path) -> tuple[int | None, int | None]:
    """The mode and difficulty of a recording. Only a dataset can state them."""
    recordings = _recordings(path) if minari_datasets.is_dataset(path) else None
    return (recordings[0].mode, recordings[0].difficulty) if recordings else (None, None)


def _recordings(path: Path) -> list[Recording] | None:
    """None for a demo that has all that it needs."""
    recordings: list[Recording] | None
    if trajectories.is_trajectory_list(path):
        raise UserError(_NEEDS_ENV)
    if minari_datasets.is_dataset(path):
        recordings = minari_datasets.read_dataset(path)
    else:
        recordings = read_recordings(path) if is_recording(path) else _from_2017(path)
    if recordings is not None and not 0 < len(recordings) <= MAX_EPISODES:
        raise UserError(f"A file may have 1 to {MAX_EPISODES:,} episodes. Split it.")
    return recordings


def _from_2017(path: Path) -> list[Recording] | None:
    content = load_dict(schema.read_bytes(path))
    if "rewards" in content or "format_version" in content:
        return None
    (recording,) = episodes_of({name: content.get(name) for name in content if name == "actions"})
    file = schema.validated(content | {"rewards": [0] * len(recording.actions)})
    states = zip(file.checkpoint_action_nr, file.checkpoints, strict=True)
    ram = {
        at: ram
        for at, state in states
        if (ram := legacy.recorded_ram(state)) is not None and 0 < at <= len(file.actions)
    }
    game = {md5: game for game, md5 in rom_checksums().items()}.get(legacy.recorded_rom(file))
    return [replace(recording, ram=ram, game=game, frame_skip=1 if ram else None)]


def _game(path: Path, recording: Recording | None, asked: str | None) -> str:
    stated, wanted = recording.game if recording else None, resolve_game(asked) if asked else None
    if wanted and stated not in (None, wanted):
        raise UserError(f"{path} is a recording of {stated}, not {wanted}. Change the game.")
    if game := stated or wanted or find_game(path.stem):
        return game
    raise UserError(f"{path} does not say which game it is for. Name it with --game, or game=.")


def _imported(emulator: Emulator, recording: Recording, partial: bool) -> Imported:
    checked = has_evidence(recording)
    if not (checked or recording.frame_skip):
        return Imported(
            None,
            "It has no reward to check a replay against, so say how many frames each action lasts: "
            "`python -m montezuma_backward.demo import FILE --frame-skip 4`, for example.",
        )
    found = best_attempt(emulator, recording)
    if len(found.actions) > schema.MAX_FRAMES:
        return Imported(None, f"It is longer than the limit of {schema.MAX_FRAMES:,} frames.")
    if found.departure and not (partial and found.confirmed):
        return Imported(None, _diagnosis(recording, found))
    actions = found.actions[: found.confirmed_frames] if found.departure else found.actions
    verdict = "with nothing to check that against"
    if checked:
        evidence, which = (
            "checkpoints" if recording.ram else "rewards",
            "the first" if found.departure else "all",
        )
        verdict = f"which gives {which} of its {evidence} ({found.confirmed:,})"
    origin = f"imported as {found.reading}, {verdict}"
    if not found.departure and found.steps < len(recording.actions):
        origin += f"; the game is over at step {found.steps:,} of {len(recording.actions):,}"
    variant = {"mode": emulator.mode, "difficulty": emulator.difficulty}
    demo = Demo.from_actions(emulator.game, actions, origin, **variant)
    if not found.departure and demo.score != found.score:
        return Imported(None, "It replays only with restores, which are not exact in this game.")
    return Imported(demo, f"{origin[0].upper()}{origin[1:]}.")


def _diagnosis(recording: Recording, best: Attempt) -> str:
    if recording.sticky:
        cause = "It was played with sticky actions, which no list of actions can repeat."
    elif best.confirmed:
        cause = "As it begins well, the likely cause is sticky actions, or another emulator."
    else:
        cause = (
            "Check the game and its mode. Other likely causes are sticky actions (the default "
            "of ALE's v5), another emulator, or a start that is not the game's own."
        )
    if best.reading.full_action_space:
        cause += " It may also need an action that the game's minimal set lacks."
    offer = f" `demo import --partial` keeps the {best.confirmed_frames:,} frames that do replay."
    return (
        f"No reading of it replays. The best is {best.reading}: at step {best.steps:,} "
        f"{best.departure}. {cause}{offer * bool(best.confirmed)}"
    )
