"""Turn a run into checkpoints and back, and decide which one is the best."""

import math
import shutil
import threading
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from montezuma_backward.algorithms.learner import Learner
from montezuma_backward.checkpoints.checkpoint import Checkpoint, DamagedError
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import TrainConfig
from montezuma_backward.errors import UserError, explain, warn
from montezuma_backward.evaluation.results import mean_interval
from montezuma_backward.loggers.logger import Row
from montezuma_backward.runtime.files import new_folder
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.build import Parts
from montezuma_backward.training.demos import summary
from montezuma_backward.training.state import TrainingState


def claim_folder(
    config: TrainConfig, resumed: Checkpoint | None, resources: ExitStack
) -> RunFolder:
    folder = RunFolder(Path(config.run_dir) if config.run_dir else new_folder("runs", config.game))
    resources.callback(folder.claim().release)
    # The folder was read before it was claimed.
    overtaken = resumed is None and bool(folder.resumable())
    if resumed and folder.latest.is_file():
        with suppress(DamagedError):
            overtaken = Checkpoint.load(folder.latest).frames != resumed.frames
    if overtaken:
        raise UserError(f"Another job has just trained in {folder.path}. Run again to resume it.")
    if resumed is None:
        folder.refuse_if_used()
    return folder


def highest_likely_mean(scores: list[float]) -> float:
    return (mean_interval(scores) or [math.inf])[-1]


class Checkpointer:
    """Every rank calls every method together. Only rank 0 writes.

    Episodes under way are not saved: a resumed run begins new ones.
    """

    def __init__(
        self,
        parts: Parts,
        learner: Learner,
        generator: torch.Generator,
        folder: RunFolder,
        world: World,
    ) -> None:
        self._parts, self._config, self._learner = parts, parts.config, learner
        self._generator, self._folder, self._world = generator, folder, world
        self.saved_seconds = 0.0  # of training, at the last checkpoint
        self._held: tuple[Checkpoint, bool] | None = None
        self._writing = threading.Lock()

    def first_state(self, resumed: Checkpoint | None, spent: tuple[int, float]) -> TrainingState:
        if resumed is None:
            self._seed(0)
            return TrainingState(0, *spent, evaluation_due_at=0 if self._config.init_from else None)
        state = self._world.on_every_rank(lambda: self._restore(resumed))
        if changed := self._config.task_changes(resumed.config):
            self._parts.manager.forget()
            self._world.on_first_rank(lambda: self._keep_former_best(changed[0], state.frames))
            state.best, state.evaluation_due_at = None, 0
        # Otherwise no agent would take the place of a damaged best.pt until it beat it.
        if state.best is not None and not self._world.on_first_rank(self._best_opens):
            state.best = None
        return state

    def _seed(self, updates: int) -> None:
        entropy = np.random.SeedSequence([self._config.seed, self._world.rank, updates])
        self._generator.manual_seed(int(entropy.generate_state(1)[0]))

    def _restore(self, resumed: Checkpoint) -> TrainingState:
        saved, manager, rank = resumed.trainer or {}, self._parts.manager, self._world.rank
        try:
            state = TrainingState(int(saved["updates"]), resumed.frames, resumed.seconds)
            state.schedule_progress, due_at = (
                float(saved["schedule_progress"]),
                saved["evaluation_due_at"],
            )
            state.best, state.evaluation_due_at = (
                saved["best"] and float(saved["best"]),
                due_at and int(due_at),
            )
            # As if it had always had the present share, which is not made up for afterwards.
            before, share = resumed.config.evaluation.share, self._config.evaluation.share
            spent = saved.get("evaluation_frames", before * resumed.frames)
            state.evaluation_frames = round(spent * share / before) if before else 0
            state.evaluation_episode_frames = int(saved.get("evaluation_episode_frames", 0))
            self._learner.load_state_dict(saved)
            manager.load_state_dict(saved["curriculum"])
            self._seed(state.updates)
            if rank < len(saved["random_states"]):
                self._generator.set_state(saved["random_states"][rank])
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise UserError(
                f"The training state in {self._folder.latest} does not fit its run. Begin a new "
                "run from its weights with init_from=."
            ) from error
        # The command that began the run must not throw its progress away when run again.
        if self._config.starting_point not in (None, resumed.config.starting_point):
            manager.starting_point = self._config.starting_point or 0
        return state

    def _keep_former_best(self, changed_key: str, frames: int) -> None:
        best, former = self._folder.best, self._folder.former_best(frames)
        if best.is_file() and not former.exists():
            shutil.copyfile(best, former)
        warn(
            f"{changed_key} has changed, so the curriculum's counts and the best score begin anew."
            + f" The best agent so far is kept as {former}." * former.exists()
        )

    def _best_opens(self) -> bool:
        try:
            return bool(Checkpoint.load(self._folder.best))
        except DamagedError:
            warn(f"{self._folder.best} is damaged. The search for the best agent begins again.")
        except UserError:
            pass  # the user has moved it away
        return False

    def sets_record(self, state: TrainingState, row: Row, is_last: bool = False) -> bool:
        """`row` has the evaluation of the present weights, if there has been one."""
        if scores := row.get("evaluation"):
            # Of two agents that tie, the later knows more.
            merit = row["evaluation_success"] if self._parts.has_final_goal else fmean(scores)
            is_record = state.best is None or merit >= state.best
            # The best of several noisy means is too high, and the last agent is likely the best.
            if is_last and not self._parts.has_final_goal:
                is_record = state.best is None or highest_likely_mean(scores) >= state.best
            # Mastery of a goal rests on far more new starts than one evaluation has.
            is_record |= self._parts.has_final_goal and self._parts.manager.mastered
        else:
            merit = self._parts.manager.power_on_rate or 0.0
            is_record = not self._config.evaluation.share and merit > (state.best or 0.0)
        if is_record:
            state.best = merit
        return is_record

    def save(self, state: TrainingState, is_best: bool) -> None:
        """Until an agent is judged from the game's start, the newest is also the best."""
        checkpoint = self._checkpoint(state)
        self._world.on_first_rank(lambda: self._write(checkpoint, is_best or state.best is None))
        self.saved_seconds = state.seconds

    def hold(self, state: TrainingState) -> None:
        """Keep a checkpoint in memory, for `save_held`."""
        checkpoint = self._checkpoint(state)
        if self._world.rank == 0:
            weights, trainer = deepcopy((checkpoint.weights, checkpoint.trainer))
            self._held = replace(checkpoint, weights=weights, trainer=trainer), state.best is None

    def save_held(self) -> None:
        """For any thread of one rank alone, which may be killed at any moment."""
        with self._writing:
            if held := self._held:
                (checkpoint, is_best), self._held = held, None
                try:
                    checkpoint.save(self._folder.latest, *[self._folder.best] * is_best)
                except OSError as error:
                    warn(explain(error))

    def _checkpoint(self, state: TrainingState) -> Checkpoint:
        policy = self._parts.policy
        trainer = vars(state) | self._learner.state_dict()
        trainer["curriculum"] = self._world.on_every_rank(self._parts.manager.state_dict)
        trainer["random_states"] = self._world.gather(self._generator.get_state())
        return Checkpoint(
            self._config,
            policy.action_count,
            policy.state_dict(),
            summary(self._parts.demos, self._parts.goal),
            state.frames,
            state.seconds,
            trainer,
            policy.observation_shape,
        )

    def _write(self, checkpoint: Checkpoint, is_best: bool) -> None:
        folder, keep = self._folder, self._config.keep_checkpoints
        # latest.pt last: it must never tell of a best.pt that was not written.
        others = [folder.numbered(checkpoint.frames)] * bool(keep) + [folder.best] * is_best
        with self._writing:
            checkpoint.save(*others, folder.latest)
            self._held = None
        folder.prune(checkpoint.frames, keep)
