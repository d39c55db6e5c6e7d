"""The training loop: play, learn, move the starts, evaluate, log and save."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import torch

from montezuma_backward.algorithms.all_reduce import GradientAllReduce
from montezuma_backward.algorithms.learner import Learner
from montezuma_backward.algorithms.ppo import PPO
from montezuma_backward.algorithms.schedules import ScheduleClock
from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig
from montezuma_backward.loggers.logger import Callback, Callbacks, Row
from montezuma_backward.runtime import hardware
from montezuma_backward.runtime.display import Display
from montezuma_backward.runtime.launcher import is_open_mpi
from montezuma_backward.runtime.mpi import AgreedError, World
from montezuma_backward.runtime.signals import stop_requests
from montezuma_backward.runtime.watchdog import STOP_SECONDS, Watchdog
from montezuma_backward.training.build import Parts, build
from montezuma_backward.training.checkpointer import Checkpointer, claim_folder
from montezuma_backward.training.collector import BurnIn, Collector
from montezuma_backward.training.demos import load_demos
from montezuma_backward.training.evaluator import Evaluator
from montezuma_backward.training.log import RunLog, introduction
from montezuma_backward.training.memory import check_memory
from montezuma_backward.training.metrics import PlaceCounts, episode_summary
from montezuma_backward.training.state import Ending, TrainingState, TrainResult

_PLACES_FRAMES = 50_000
_PLACES_GROWTH = 200  # so that a run of any length has a few thousand tables at most


def train(
    config: TrainConfig,
    resumed: Checkpoint | None,
    world: World,
    callbacks: Sequence[Callback] = (),
    on_slow_stop: Callable[[TrainResult], None] | None = None,
    display: Display | None = None,
    spent: tuple[int, float] = (0, 0.0),
) -> TrainResult:
    """With `on_slow_stop`, a stop signal that is not obeyed in time ends the process.

    Rank 0 then calls it with the last saved state. A new run counts on from the frames and
    seconds already `spent`, as by a search.
    """
    with ExitStack() as resources:
        watchdog = resources.enter_context(Watchdog(world, config.health.rank_seconds))
        resources.enter_context(hardware.fitted_process(world))
        guarded = world.on_every_rank(lambda: Callbacks(callbacks))
        demos = world.on_first_rank(lambda: load_demos(config))
        parts = world.on_every_rank(lambda: build(config, demos, resumed, world))
        world.on_every_rank(lambda: check_memory(parts, world))
        runner = Runner(parts, resumed, guarded, watchdog, on_slow_stop, world, resources, spent)
        result = runner.run(display or Display())
    runner.raise_any_failure()
    return result


class Runner:
    """All ranks take every decision from the same figures, so they save and stop together."""

    def __init__(
        self,
        parts: Parts,
        resumed: Checkpoint | None,
        callbacks: Callbacks,
        watchdog: Watchdog,
        on_slow_stop: Callable[[TrainResult], None] | None,
        world: World,
        resources: ExitStack,
        spent: tuple[int, float],
    ) -> None:
        policy, config = parts.policy, parts.config
        all_reduce = resources.enter_context(
            closing(GradientAllReduce(world, config.gradient_backend, policy.device))
        )
        all_reduce.copy_from_first_rank(policy, *parts.auxiliary_losses)
        self._claim = resources.enter_context(ExitStack())
        self.folder = world.on_first_rank(lambda: claim_folder(config, resumed, self._claim))
        self.config = config = config.model_copy(
            update={"run_dir": str(self.folder.path.absolute())}
        )
        self.parts, self.world = replace(parts, config=config), world
        self._callbacks, self._watchdog, self._on_slow_stop = callbacks, watchdog, on_slow_stop

        # The source of all randomness on this rank: actions, minibatches and environment seeds.
        generator = torch.Generator()
        self.learner: Learner = PPO(
            policy, config.ppo, all_reduce, generator, parts.auxiliary_losses
        )
        self._checkpointer = Checkpointer(self.parts, self.learner, generator, self.folder, world)
        self.state: TrainingState = self._checkpointer.first_state(resumed, spent)
        self._schedules = ScheduleClock(self.state.schedule_progress, self._budget_spent())

        videos = self.folder.videos / f"from-{self.state.frames}-{{episode}}.mp4"
        self.envs = resources.enter_context(parts.start_envs(world, videos))
        burn_in = BurnIn(policy, parts.replays, config.policy.warmup_frames)
        self.collector = Collector(self.envs, policy, burn_in, config.ppo, generator)
        self._evaluator = None
        if config.evaluation.share:
            envs = resources.enter_context(parts.start_evaluation_envs(world))
            self._evaluator = Evaluator(envs, self.parts, world)
            if self.state.evaluation_due_at is None:
                self.state.evaluation_due_at = self._evaluator.next_due_at(self.state)

        demo_frames = [demo.frames for demo in parts.demos]
        self._places = PlaceCounts(demo_frames, parts.replays[0].frames_per_step)
        self._places_at, self._run_log = self.state.frames, resources.enter_context(RunLog())
        self._stop = resources.enter_context(stop_requests())
        self._stopping: Ending | None = None
        self._holds_updates = any(world.gather(is_open_mpi()))
        if self._holds_updates:
            watchdog.on_stop = self._checkpointer.save_held

    def run(self, display: Display) -> TrainResult:
        state, manager = self.state, self.parts.manager
        self._save()
        self._open_log(display)
        while (ending := self._ending()) is None:
            row, began = self._evaluate_first(), state.seconds
            if self._stopping:
                continue
            if not state.updates:
                self.learner.pretrain()

            self.envs.set_attr("starts", manager.starts)
            if self.config.curriculum.forward:
                self.envs.set_attr("own_starts", manager.own_starts)
            with hardware.torch_threads(1):  # idle ones spin, on cores that the workers need
                rollout, records, frames = self.collector.collect()
            losses = self.learner.update(rollout, state.schedule_progress)

            of_ranks = self.world.gather((records, frames))
            records = [record for own, _ in of_ranks for record in own]
            manager.update(records)
            self._places.count(records)
            state.updates += 1
            state.frames += (frames := sum(frames for _, frames in of_ranks))
            self._agree()

            seconds = state.seconds - began
            row |= {} if losses["skipped_share"] else self._evaluate_if_due(frames)
            row |= manager.metrics() | episode_summary(records)
            row |= {"imitation_loss": 0.0} | losses
            self._log(row)
            self._save_if_due(row, seconds)
        self._watchdog.timing, self._watchdog.on_slow_stop = False, None
        return self._result(ending)

    # When to stop.

    def _budget_spent(self) -> float:
        return self.config.budget_spent(self.state.frames, self.state.seconds)

    def _ending(self) -> Ending | None:
        if self.config.stops_when_mastered and self.parts.manager.mastered:
            return "mastered"
        return "budget" if self._budget_spent() >= 1 else self._stopping

    def _worker_failure(self) -> str | None:
        return self.envs.failure or (self._evaluator.envs.failure if self._evaluator else None)

    def _wants_stop(self) -> bool:
        return self._stop.is_set() or self._worker_failure() is not None

    def _agree(self, on_time: bool = True) -> None:
        """Take any rank's reason to stop, and rank 0's clock."""
        clock = time.monotonic() - self._began if self.world.rank == 0 else 0.0
        own = np.array([clock, self._wants_stop(), self._callbacks.stopping])
        seconds, signal, callback = self.world.sum(own).tolist()
        self._stopping = "signal" if signal else "callback" if callback else None
        if on_time:
            self.state.seconds = seconds
            self.state.schedule_progress = self._schedules.progress_at(self._budget_spent())

    def raise_any_failure(self) -> None:
        def raise_own() -> None:
            if failure := self._worker_failure():
                raise ChildProcessError(f"{failure}\nThe run is saved in {self.folder.path}.")
            self._callbacks.raise_error()

        self.world.on_every_rank(raise_own)

    # Periodic evaluation.

    def _evaluate(self, last: bool = False) -> Row:
        played = self._evaluator.run(self.state, self._wants_stop, last) if self._evaluator else []
        self._agree()
        row: Row = {"evaluation": [record.score for record in played]} if played else {}
        if played and self.config.curriculum.forward:
            row["evaluation_success"] = fmean(record.success for record in played)
        return row

    def _evaluate_first(self) -> Row:
        """An agent that was trained before sets the score that best.pt has to beat."""
        if self._evaluator and self.state.evaluation_due_at == 0 and (row := self._evaluate()):
            self._save(self._checkpointer.sets_record(self.state, row))
            return {"initial_evaluation": row["evaluation"]}
        return {}

    def _evaluate_if_due(self, update_frames: int) -> Row:
        if not self._evaluator or self._stopping:
            return {}
        last = self._evaluator.is_last_due(self.state, update_frames)
        due = last or self._evaluator.is_due(self.state) or self._ending()
        return self._evaluate(last) if due else {}

    # Logs and checkpoints.

    def _open_log(self, display: Display) -> None:
        def open_here() -> None:
            display.say(introduction(self.parts, self.folder, self.state, self.world.size))
            self._run_log.open(self.parts, self.folder, self.state, self._callbacks, display)

        self.world.on_first_rank(open_here)
        # Alone in a script or a notebook, a hang holds nobody else up, and the process is not ours.
        self._watchdog.timing = bool(self._on_slow_stop) or self.world.size > 1
        self._began = time.monotonic() - self.state.seconds

    def _log(self, row: Row) -> None:
        state, stall_frames = self.state, self.config.health.stall_frames
        span = max(min(_PLACES_FRAMES, stall_frames), state.frames / _PLACES_GROWTH)
        if self._ending() or state.frames - self._places_at >= span:
            row["places"], self._places_at = self._places.take(), state.frames
        if self.world.rank == 0:
            counts = {"update": state.updates, "frames": state.frames, "seconds": state.seconds}
            counts["world_size"] = self.world.size
            self._run_log.write(counts | row | counts)  # first, and not replaced by a rule's own
        self._agree(on_time=False)

    def _save_if_due(self, row: Row, update_seconds: float) -> None:
        state, finite, ended = self.state, not row["skipped_share"], self._ending() is not None
        is_best = finite and self._checkpointer.sets_record(state, row, self._ending() == "budget")
        unsaved_seconds = state.seconds + update_seconds - self._checkpointer.saved_seconds
        due = ended or is_best or unsaved_seconds >= 60 * self.config.checkpoint_minutes
        # After a slow update too: a stop signal cannot wait for the next one.
        due = due or update_seconds > STOP_SECONDS / 2
        observation = self.envs.steps.observations[0]
        sound = (
            (due or self._holds_updates)
            and finite
            and all(self.world.gather(self.parts.policy.is_finite_on(observation)))
        )
        if sound and due:
            if self.world.rank == 0:
                self._run_log.file.sync()
            self._save(is_best)
        elif sound:
            self._checkpointer.hold(state)
            self._allow_slow_stop()
        if row["skipped_share"] == 1 or (ended and not sound):
            raise AgreedError(
                f"The loss or its gradient is no longer finite, at update {state.updates:,}. The "
                f"checkpoints in {self.folder.path} are from before that. Resume with a "
                "lower ppo.learning_rate=, or reward.clip=true."
            )

    def _save(self, is_best: bool = False) -> None:
        self._watchdog.on_slow_stop = None  # a save under way is worth waiting for
        self._checkpointer.save(self.state, is_best)
        self._allow_slow_stop()

    def _allow_slow_stop(self) -> None:
        if self.world.rank == 0 and self._on_slow_stop:
            self._watchdog.on_slow_stop = partial(
                self._stop_now, self._on_slow_stop, self._result("signal")
            )

    def _stop_now(self, announce: Callable[[TrainResult], None], saved: TrainResult) -> None:
        self._run_log.close()
        self._claim.close()  # without flock, the lock would outlive the process
        announce(saved)

    def _result(self, ending: Ending) -> TrainResult:
        state, manager = self.state, self.parts.manager
        return TrainResult(
            self.folder.path.absolute(),
            ending,
            state.frames,
            state.seconds,
            manager.starting_point,
            manager.power_on_rate,
            state.best if self._evaluator else None,
            self.config,
            max(self.parts.demos, key=lambda demo: demo.score),
            self._stop.number,
            self.parts.has_final_goal,
        )
