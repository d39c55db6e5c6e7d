"""A training run from its config to its last checkpoint."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from montezuma_backward.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig
from montezuma_backward.demos.demo import Demo
from montezuma_backward.distributed import World
from montezuma_backward.files import new_folder
from montezuma_backward.ppo.exchange import GradientExchange
from montezuma_backward.run_folder import RunFolder
from montezuma_backward.signals import stop_requests
from montezuma_backward.training import metrics, setup
from montezuma_backward.training.demo_source import load_demo
from montezuma_backward.training.hardware import fit_process
from montezuma_backward.training.progress import Progress
from montezuma_backward.training.trainer import Trainer
from montezuma_backward.training.warmup import Warmup

Ending = Literal["mastered", "budget", "signal"]


class Outcome(NamedTuple):
    ending: Ending
    folder: Path
    frames: int
    seconds: float
    starting_point: int
    power_on_rate: float | None
    demo: Demo


def train(config: TrainConfig, resumed: Checkpoint | None, world: World) -> Outcome:
    fit_process(world)
    demo = world.on_first_rank(lambda: load_demo(config))
    parts = world.on_every_rank(lambda: setup.prepare(config, demo, resumed, world))
    # Different processors can round the same seed's initial weights differently.
    parts.policy.load_state_dict(
        world.on_first_rank(lambda: {k: v.cpu() for k, v in parts.policy.state_dict().items()})
    )
    with ExitStack() as resources:
        exchange = GradientExchange(world, config.gradient_backend, parts.policy.device)
        resources.callback(exchange.close)
        folder = world.on_first_rank(lambda: _claim_folder(config, resources))
        config = config.model_copy(update={"run_dir": str(folder.path.absolute())})
        videos = folder.path / "videos" / f"from-{resumed.frames if resumed else 0}-{{episode}}.mp4"
        envs = resources.enter_context(setup.start_envs(config, parts.factory, world, videos))
        warmup = Warmup(parts.policy, parts.factory.replay, config.policy.warmup_frames)
        trainer = Trainer(
            envs, parts.policy, parts.manager, warmup, config.ppo, exchange, config.seed
        )
        run = Run(config, demo, folder, trainer, world, resumed)
        if world.rank == 0:
            print(
                f"{'Resuming' if resumed else 'Training'} {config.game} in {folder.path}",
                f"Demo: {demo.score:,.10g} points in {demo.frames:,} frames",
                f"Preset: {config.preset}, on {parts.policy.device}",
                f"Ranks: {world.size}, each with {envs.count} environments",
                *(f"Warning: {warning}" for warning in demo.warnings),
                sep="\n",
                flush=True,
            )
        return run.to_the_end()


def _claim_folder(config: TrainConfig, resources: ExitStack) -> RunFolder:
    folder = RunFolder(Path(config.run_dir) if config.run_dir else new_folder("runs", config.game))
    resources.callback(folder.claim().release)
    folder.refuse_if_foreign()
    return folder


class Run:
    """The loop around a `Trainer`: its clock, its files and its end. Only rank 0 writes."""

    def __init__(
        self,
        config: TrainConfig,
        demo: Demo,
        folder: RunFolder,
        trainer: Trainer,
        world: World,
        resumed: Checkpoint | None,
    ) -> None:
        self._config, self._demo, self._folder = config, demo, folder
        self._trainer, self._world = trainer, world
        self._seconds = 0.0
        self._best_rate = 0.0
        if resumed and resumed.trainer:
            trainer.load_state_dict(resumed.trainer)
            self._seconds, self._best_rate = resumed.seconds, resumed.trainer["best_rate"]
            # The command that began the run must not throw its progress away when run again.
            moved = config.starting_point != resumed.config.starting_point
            if moved and config.starting_point is not None:
                trainer.manager.starting_point = config.starting_point

    def to_the_end(self) -> Outcome:
        config, trainer, manager = self._config, self._trainer, self._trainer.manager
        writes = self._world.rank == 0
        with ExitStack() as resources:
            stop = resources.enter_context(stop_requests())
            self._save()
            if writes:
                self._folder.write_config(config)
                metrics.keep_rows(self._folder.metrics, trainer.updates)
                progress = Progress(config, manager.last_start, trainer.frames, self._seconds)
                resources.enter_context(progress)

            began, saved_at = time.monotonic() - self._seconds, self._seconds
            signals = 0
            while (ending := self._ending(signals > 0)) is None:
                row = trainer.update()
                # Rank 0's clock, so that all ranks save and stop at the same update.
                news = [time.monotonic() - began if writes else 0.0, stop.is_set()]
                self._seconds, signals = self._world.sum(np.array(news)).tolist()
                row["seconds"] = self._seconds
                if writes:
                    metrics.append_row(self._folder.metrics, row)
                    progress.report(row)
                due = self._seconds - saved_at >= 60 * config.checkpoint_minutes
                if due or self._sets_record():
                    self._save()
                    saved_at = self._seconds
            self._save()
        figures = (trainer.frames, self._seconds, manager.starting_point, manager.power_on_rate)
        return Outcome(ending, self._folder.path, *figures, self._demo)

    def _ending(self, signalled: bool) -> Ending | None:
        config = self._config
        if config.stops_when_mastered and self._trainer.manager.mastered:
            return "mastered"
        if self._trainer.frames >= (config.total_frames or np.inf):
            return "budget"
        if self._seconds >= 60 * (config.max_minutes or np.inf):
            return "budget"
        return "signal" if signalled else None

    def _sets_record(self) -> bool:
        return (self._trainer.manager.power_on_rate or 0) > self._best_rate

    def _save(self) -> None:
        """Write latest.pt. Until an agent succeeds from power-on, the newest is also the best."""
        trainer, demo = self._trainer, self._demo
        is_best = self._sets_record() or not self._best_rate
        if is_best:
            self._best_rate = trainer.manager.power_on_rate or 0.0
        checkpoint = Checkpoint(
            self._config,
            trainer.policy.action_count,
            trainer.policy.state_dict(),
            {name: getattr(demo, name) for name in ("digest", "frames", "score", "origin")},
            trainer.frames,
            self._seconds,
            trainer.state_dict() | {"best_rate": self._best_rate},
        )
        if self._world.rank == 0:
            checkpoint.save(self._folder.latest)
            if is_best:
                checkpoint.save(self._folder.best)
