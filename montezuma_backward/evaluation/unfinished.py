"""The episodes that an evaluation has played so far, from which it resumes."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import EvaluateConfig
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.evaluation.episodes import Episode
from montezuma_backward.runtime.files import naming

# They change no episode.
_FREE_KEYS = {"checkpoint", "episodes", "out", "window", "save_demo", "minari", "processes"}


def unfinished_name(evaluations: Iterable[tuple[EvaluateConfig, Checkpoint]]) -> str:
    """The same only for commands that play the same episodes. A run may replace its best.pt."""
    digest = hashlib.sha256()
    for config, checkpoint in evaluations:
        digest.update(config.model_dump_json(exclude=_FREE_KEYS).encode())
        digest.update(checkpoint.experiment().encode())
        digest.update(json.dumps(simulator_for(checkpoint.config).versions()).encode())
        for weights in checkpoint.weights.values():
            digest.update(weights.flatten().view(torch.uint8).numpy().tobytes())
    return f"unfinished-{digest.hexdigest()[:16]}.jsonl"


@dataclass(frozen=True)
class Unfinished:
    """A line for each episode, with the index of its evaluation in the plan."""

    path: Path

    def read(self, index: int, count: int) -> list[Episode]:
        """Those of the first `count` that have been played."""
        episodes = {}
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(ValueError, TypeError):  # a torn line, whose episode is played again
                own, number, score, frames, ending, *others = json.loads(line)
                if own == index and number in range(count):
                    episodes[number] = Episode(number, float(score), int(frames), ending, *others)
        return list(episodes.values())

    def add(self, index: int, episodes: Sequence[Episode]) -> None:
        # The newline comes first, to end a torn line.
        lines = (f"\n{json.dumps([index, *episode], default=int)}" for episode in episodes)
        with naming(self.path), self.path.open("a") as file:
            file.write("".join(lines))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
