"""All that rank 0 writes and says about a run."""

import errno
import json
import os
import shlex
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Self

from montezuma_backward.algorithms.schedules import linear_schedule
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.errors import warn
from montezuma_backward.loggers.console import Progress, StallWatch
from montezuma_backward.loggers.logger import Callbacks, Row
from montezuma_backward.runtime.display import Display
from montezuma_backward.runtime.files import naming
from montezuma_backward.runtime.launcher import is_open_mpi
from montezuma_backward.training.build import Parts
from montezuma_backward.training.state import TrainingState

_LISTED_DEMOS = 10


class MetricsFile:
    def __init__(self, path: Path, updates: int) -> None:
        """Drops the rows after the first `updates`, which a resumed run is about to write again."""
        self._path = path
        with naming(path), path.open("a+b") as file:
            file.seek(0)
            file.truncate(sum(len(line) for line in islice(file, updates) if line.endswith(b"\n")))

    def __call__(self, row: Row) -> None:
        with naming(self._path), self._path.open("ab", buffering=0) as file:
            line, end = json.dumps(row).encode() + b"\n", file.tell()
            if file.write(line) < len(line):
                file.truncate(end)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def sync(self) -> None:
        """Call before a checkpoint, so that a power cut cannot leave it ahead of its rows."""
        with naming(self._path), self._path.open("ab") as file:
            os.fsync(file.fileno())


def introduction(parts: Parts, folder: RunFolder, state: TrainingState, ranks: int) -> str:
    config, ppo = parts.config, parts.config.ppo
    lines = [f"{'Resuming' if state.updates else 'Training'} {config.game} in {folder.path}"]
    listed, others = parts.demos[:_LISTED_DEMOS], parts.demos[_LISTED_DEMOS:]
    lines += [f"Demo: {demo.score:,.10g} points in {demo.frames:,} frames" for demo in listed]
    lines += [f"Demos beside those: {len(others)}"] * bool(others)
    lines += [f"Preset: {config.preset}, on {parts.policy.device}"]
    lines += [f"Ranks: {ranks}, each with {config.vector.envs_on_each(ranks)} environments"]
    if config.curriculum.forward and config.imitation.enabled:
        lines += ["It imitates the demos, and is evaluated on seeds that it does not train on."]
    if config.env and not config.curriculum.forward:
        lines += ["It learns the demo's world. For unseen seeds, use preset=reverse_forward."]
    if config.init_from and not state.updates:
        lines += [f"Network: that of {config.init_from}"]
    if (share := linear_schedule(ppo.final_learning_rate_share, state.schedule_progress)) != 1:
        rate = share * ppo.learning_rate
        lines += [f"Learning rate: goes on from {rate:.3g}, {share:.2f} of its first value"]
    if is_open_mpi():  # which shows nothing more after Ctrl-C
        lines += [
            "To stop, send SIGUSR1 to mpirun. After Ctrl-C or SIGTERM it leaves little time to "
            f"save. To resume, give run_dir={shlex.quote(str(folder.path))}"
        ]
    # They are about sparse rewards, which tracking or a fitted discount makes up for.
    if not (config.tracking.enabled or ppo.demo_discount):
        lines += [f"Warning: {warning}" for demo in parts.demos for warning in demo.warnings]
    return "\n".join(lines)


class RunLog(ExitStack):
    """The config's loggers join `callbacks`, so that the run is saved if one of them fails."""

    def open(
        self,
        parts: Parts,
        folder: RunFolder,
        state: TrainingState,
        callbacks: Callbacks,
        display: Display,
    ) -> Self:
        config, manager = parts.config, parts.manager
        for number, demo in enumerate(parts.demos):  # for reports, wherever the folder goes
            demo.save(folder.demo(number))
        folder.write_config(config)
        self.file, self._callbacks = MetricsFile(folder.metrics, state.updates), callbacks
        for kind in parts.loggers:
            callbacks.callbacks.append(logger := kind(config, state.frames, state.seconds))
            self.callback(callbacks.guard, logger.close)
        self.enter_context(display)
        self._progress = Progress(display, config, manager, state.frames, state.seconds)
        moves = config.curriculum.enabled and manager.rules[0].movable
        self._stall = StallWatch(config.health.stall_frames) if moves else None
        return self

    def write(self, row: Row) -> None:
        self.file(row)
        self._progress.report(row)
        if row["skipped_share"]:
            warn(
                f"Update {row['update']:,} skipped {row['skipped_share']:.0%} of its steps, for "
                "a loss or gradient that was not finite."
            )
        if self._stall and (warning := self._stall.warning(row)):
            warn(warning)
        self._callbacks(row)
