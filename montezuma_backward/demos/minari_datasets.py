"""Read and write Minari datasets, through the `minari` extra."""

import json
import re
import shutil
import warnings
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.recordings import MAX_EPISODES, Recording, episodes_of
from montezuma_backward.demos.schema import read_bytes
from montezuma_backward.envs.atari.emulator import find_game, gymnasium_id
from montezuma_backward.envs.atari.stock import is_stock_env
from montezuma_backward.errors import UserError

MAX_EPISODE_BYTES = 4 * 2**30  # Minari unpacks an episode's observations with its actions
_USUAL_SKIP = 4


def _require_minari() -> None:
    if not (find_spec("minari") and find_spec("h5py")):
        raise UserError(
            "A Minari dataset needs minari. Install it with: pip install 'minari[hdf5]'"
        )


def _data_folder(path: Path) -> Path | None:
    return next(
        (folder for folder in (path / "data", path) if (folder / "metadata.json").is_file()), None
    )


def is_dataset(path: Path) -> bool:
    return _data_folder(path) is not None


def read_dataset(path: Path) -> list[Recording]:
    _require_minari()
    from minari.dataset.minari_storage import MinariStorage

    folder = _data_folder(path) or path
    try:
        metadata = json.loads(read_bytes(folder / "metadata.json"))
        # Without them Minari would make the environment that the file names, and so run code.
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise UserError("It does not state its spaces. Save it again with today's Minari.")
        storage, settled = MinariStorage.read(folder), _settled(metadata)
        numbers = range(min(storage.total_episodes, MAX_EPISODES + 1))
        steps = max(
            (one["total_steps"] for one in storage.get_episode_metadata(numbers)), default=0
        )
        if int(steps) * gym.spaces.flatdim(storage.observation_space) > MAX_EPISODE_BYTES:
            raise UserError(
                f"An episode is larger than the limit of {MAX_EPISODE_BYTES >> 30} GiB."
            )
        return [
            episodes_of({key: episode[key] for key in ("actions", "rewards")}, **settled)[0]
            for episode in storage.get_episodes(numbers)
        ]
    except (UserError, PermissionError):
        raise
    except Exception as error:  # A damaged dataset can raise nearly anything.
        raise UserError(f"Minari cannot read it ({' '.join(str(error)[:120].split())}).") from error


def _settled(metadata: dict[str, Any]) -> dict[str, Any]:
    """What the environment's spec says, read as plain data."""
    spec = json.loads(metadata.get("env_spec") or "{}")
    options = spec.get("kwargs") or {}
    wrappers = [wrapper.get("kwargs") or {} for wrapper in spec.get("additional_wrappers") or []]
    skips: list[Any] = [
        options.get("frameskip"),
        *(wrapper.get("frame_skip", 1) for wrapper in wrappers),
    ]
    return {
        "game": find_game(str(options.get("game") or spec.get("id"))),
        "frame_skip": int(np.prod(skips)) if all(skip in range(1, 61) for skip in skips) else None,
        "full_action_space": options.get("full_action_space"),
        **{key: int(options[key]) for key in ("mode", "difficulty") if options.get(key)},
        "sticky": bool(options.get("repeat_action_probability")),
    }


class EpisodeRecorder(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps the episode under way in `columns`, as Minari's `EpisodeBuffer` takes it."""

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**options)
        self.columns: dict[str, list[Any]] = {"observations": [observation]}
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        names = ("actions", "observations", "rewards", "terminations", "truncations")
        for name, value in zip(names, (action, *result), strict=False):
            self.columns.setdefault(name, []).append(value)
        return result


def check_new_id(dataset_id: str) -> Path:
    """Returns the folder that the dataset would have."""
    _require_minari()
    from minari.storage import get_dataset_path

    if not re.fullmatch(r"([\w-]{2,}/)*[\w-]+-v\d+", dataset_id, re.ASCII):
        raise UserError(f"{dataset_id!r} is not a Minari id. Write it like montezuma/searched-v0.")
    if (folder := Path(get_dataset_path(dataset_id))).exists():
        raise UserError(f"The dataset {dataset_id} exists, in {folder}. Give another id.")
    return folder


def write_dataset(dataset_id: str, episodes: Iterable[EpisodeRecorder], description: str) -> Path:
    """One episode is in memory at a time. Returns the dataset's folder."""
    folder = check_new_id(dataset_id)
    import minari
    from minari.data_collector import EpisodeBuffer

    first = next(played := iter(episodes))
    spaces = {"observation_space": first.observation_space, "action_space": first.action_space}
    try:
        with warnings.catch_warnings(action="ignore"):  # about optional facts, such as an author
            dataset = minari.create_dataset_from_buffers(
                dataset_id,
                [],
                first.env.spec if is_stock_env(first) else None,  # only those can be made again
                description=description,
                jpeg_encoding=False,
                **spaces,
            )
        for episode in chain([first], played):
            columns = {name: np.array(values) for name, values in episode.columns.items()}
            columns["truncations"][-1] = not columns["terminations"][-1]
            dataset.update_dataset_from_buffer([EpisodeBuffer(**columns, infos={})])
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def export_demos(demos: Sequence[Demo], dataset_id: str) -> Path:
    """Write demos of one game as a dataset on the stock environment, with grey 84x84 images.

    A step is 4 frames if every demo holds its actions for so long, and else one.
    """
    if not all(demo.is_atari for demo in demos):
        raise UserError("Only demos of Atari games can be exported.")
    if len({(d.game, d.mode, d.difficulty) for d in demos}) != 1 or any(d.patches for d in demos):
        raise UserError(
            "A dataset takes demos of one game, mode and difficulty, and none with RAM patches."
        )
    held = (d.actions == d.actions[::_USUAL_SKIP].repeat(_USUAL_SKIP)[: d.frames] for d in demos)
    skip, name = _USUAL_SKIP if all(map(np.all, held)) else 1, gymnasium_id(demos[0].game)

    def played(demo: Demo) -> EpisodeRecorder:
        options: dict[str, Any] = {"mode": demo.mode, "difficulty": demo.difficulty}
        stock = gym.make(name, frameskip=1, repeat_action_probability=0.0, **options)
        if not stock.action_space.contains(demo.actions.max()):
            raise UserError(f"The demo has no-ops, which the action set of {name} lacks.")
        with EpisodeRecorder(gym.wrappers.AtariPreprocessing(stock, 0, skip)) as env:
            env.reset(seed=0)
            for action in demo.verify().actions[::skip].tolist():
                if any(env.step(action)[2:4]):
                    break
        return env

    origins = "; ".join(dict.fromkeys(demo.origin for demo in demos))
    return write_dataset(dataset_id, map(played, demos), f"Demos of {demos[0].game}: {origins}")
