"""The loop of `solve`: search, train, score, and go round again."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.config import TrainConfig
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.hazards import is_race
from montezuma_backward.envs.atari.emulator import Emulator
from montezuma_backward.envs.atari.player import frames_to_sample
from montezuma_backward.errors import warn
from montezuma_backward.evaluation.agent import Agent
from montezuma_backward.loggers.logger import Callback, Callbacks, Row, Stop
from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.files import new_folder
from montezuma_backward.runtime.mpi import World
from montezuma_backward.runtime.signals import stop_requests
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.rollouts import STEP_FRAMES
from montezuma_backward.search.run import ExploreResult, explore
from montezuma_backward.solving import demos, environment, schedule, settings
from montezuma_backward.solving.config import SolveResult
from montezuma_backward.solving.display import RoundDisplay
from montezuma_backward.solving.explorer import AgentGuide
from montezuma_backward.solving.folder import Round, SolveFolder, in_whole_run
from montezuma_backward.solving.schedule import Budget, Spent
from montezuma_backward.training.demos import summary
from montezuma_backward.training.runner import train
from montezuma_backward.training.state import Ending, TrainResult

_OPENING_SHARE, _OPENING_FRAMES = 0.15, 200_000  # of a search, for the agent's own games
_FRAMES_PER_FIRST_BATCH, _FIRST_BATCHES = 500, 1000
_ALL_SPENT = 0.99  # of the budget: no round is begun for the rest
_TRAINING = {
    "route": "along the demo's route",
    "reward": "on reward",
    "pace": "turn by turn",
    "race": "gate by gate",
}
_REMEDIES = {"anew": "another way", "on": "a better demo", "branch": "a branch off the demo"}

Stage = ExploreConfig | tuple[TrainConfig, Checkpoint | None]


def solve(
    keys: Mapping[str, Any],
    files: ConfigFiles,
    world: World,
    callbacks: Sequence[Callback] = (),
    on_slow_stop: Callable[[SolveResult], None] | None = None,
) -> SolveResult:
    """Rank 0 decides on each stage, and all ranks run it. `on_slow_stop` is as in `train`."""
    if world.on_first_rank(lambda: environment.names_env(keys, files)):
        return environment.solve(keys, files, world, callbacks, on_slow_stop)
    with ExitStack() as resources:
        solver = Solver(files, world.on_every_rank(lambda: Callbacks(callbacks)), resources)
        world.on_first_rank(lambda: solver.open(keys))
        slow_stop = (lambda _: on_slow_stop(solver.result())) if on_slow_stop else None
        while (stage := world.on_first_rank(solver.next_stage)) is not None:
            if isinstance(stage, ExploreConfig):
                found = explore(stage, world, [solver.on_search], solver.guide, solver.display)
                world.on_first_rank(partial(solver.searched, found))
            else:
                trained = train(*stage, world, [solver.on_update], slow_stop, solver.display)
                world.on_first_rank(partial(solver.trained, trained))
        world.on_first_rank(solver.callbacks.raise_error)
        return world.on_first_rank(solver.result)


class Solver:
    """All but the constructor is for rank 0. Between stages it keeps nothing but `state`."""

    def __init__(self, files: ConfigFiles, callbacks: Callbacks, resources: ExitStack) -> None:
        self._files, self.callbacks, self._resources = files, callbacks, resources
        self._stop = resources.enter_context(stop_requests())
        self.display, self.guide = RoundDisplay(), AgentGuide(None, None, None, 0)
        self._search_lengths = 1

    def open(self, keys: Mapping[str, Any]) -> None:
        self.state = state = settings.first_state(keys, self._files)
        config = settings.checked_config(state, self._files, keys)
        path = Path(state.config.run_dir or new_folder("runs", config.game)).absolute()
        self.folder = folder = SolveFolder(path)
        self._resources.callback(folder.claim().release)
        if saved := folder.load():  # another job may have gone on since the first look
            state.rounds, state.survey = saved.rounds, saved.survey
            state.found_config = saved.found_config
        else:
            folder.refuse_if_used()
        state.config = state.config.replaced({"run_dir": str(path)})
        minutes = state.config.max_minutes
        self._budget = Budget(state.config.total_frames, minutes and 60 * minutes)
        self._spent = self._round.ended or self._round.training_began or self._round.began
        folder.save(state)
        folder.metrics.touch()
        if not folder.best.exists():
            _untrained(config).save(folder.best, folder.latest)
        print(f"{'Resuming' if saved else 'Solving'} {config.game} in {path}", flush=True)

    @property
    def _number(self) -> int:
        return len(self.state.rounds) - 1

    @property
    def _round(self) -> Round:
        return self.state.rounds[-1]

    @property
    def _tracking(self) -> dict[str, Any]:
        return dict(self.state.game_config.get("tracking", {}))

    @property
    def _has_pace(self) -> bool:
        return self._tracking.get("pace") is not None

    def _scores(self) -> list[float]:
        return [done.score for done in self.state.rounds if done.score is not None]

    def next_stage(self) -> Stage | None:
        ended = self._round.ended
        if self._stop.is_set() or self.callbacks.stopping:
            return None
        if ended and self._budget.share(ended) >= _ALL_SPENT:
            return None
        if ended:
            self._begin_round(ended)
        if not self._round.training_began and not self._round.plan.search:
            self._choose_demo(None, self._round.began)
        if self._round.training_began:
            return self._training_stage(self._round.training_began)
        return self._search_stage() if self._budget.share(self._spent) < 1 else None

    def _begin_round(self, began: Spent) -> None:
        last, before = self._round, self.state.score_to_beat
        demo = Demo.load(self.folder.round_demo(self._number))
        learnable = self._budget.learnable_frames(began) / demo.frames
        plan = schedule.next_plan(
            last.plan, last.score, before, demo.score, learnable, self.state.is_dead_end
        )
        if self._has_pace:  # the demo gives only starts, so a better one would add little
            plan = schedule.Plan(None, follows_route=True)
        elif last.score is not None and not schedule.has_improved(last.score, before):
            is_same = plan.follows_route == last.plan.follows_route
            training = "more training" if is_same else "the other kind of training"
            remedy = _REMEDIES[plan.search] if plan.search else training
            warn(
                f"Round {self._number + 1} left the agent at {last.score:,.0f} points, with a demo "
                f"of {last.demo_score:,.10g}. `report` shows where it fails. The next round tries "
                f"{remedy}."
            )
        self.state.rounds.append(Round(plan=plan, began=began))
        self.folder.save(self.state)

    # Search.

    @cached_property
    def _given_demo(self) -> Demo | None:
        if not self.state.config.demo:
            return None
        demo = Demo.load(self.state.config.demo, self.state.config.game)
        return demos.until_last_gain(demo) or demo

    def _last_demo(self) -> Demo | None:
        number = self._number
        return Demo.load(self.folder.round_demo(number - 1)) if number else self._given_demo

    def _search_stage(self) -> ExploreConfig:
        number, began, budget = self._number, self._round.began, self._budget
        share = schedule.LATER_SEARCH_SHARE if number else schedule.FIRST_SEARCH_SHARE
        share *= (budget.round_end(began) - budget.share(began)) * self._search_lengths
        keys: dict[str, Any] = {"out": self.folder.found_demo(number)}
        keys |= budget.stage_keys(min(share, 1 - budget.share(began)))
        given = self._given_demo
        if given and not given.emulator_at(given.frames).game_over():
            given.save(start := keys["out"].with_name("given.demo"))
            keys["from_demo"] = start
        config = settings.search_config(self.state, self._files, keys)
        search = self._round.plan.search if number else None
        survey = self.state.survey and replace(self.state.survey, review_at=0, probe_at=0)
        if survey and search == "branch":
            survey.narrow()
        self.guide = AgentGuide(
            survey,
            self._last_demo() if search in ("on", "branch") else None,
            self._agent(config.seed) if search in ("on", "anew") else None,
            round(_OPENING_SHARE * config.total_frames) if config.total_frames else _OPENING_FRAMES,
            branches=search == "branch",
        )
        self._announce("searching")
        return config

    def _agent(self, seed: int) -> Agent:
        return Agent(Checkpoint.load(self.folder.best), seed)

    def on_search(self, row: Row) -> None:
        self._pass_on(in_whole_run(row, self._number, self._round.began) | {"stage": "search"})

    def searched(self, result: ExploreResult) -> None:
        spent = self._round.began.plus(result.frames, result.seconds)
        self._spent = spent.plus(result.polish_frames, result.polish_seconds)
        if self._has_stopped(result):
            return
        if not (result.demos or self._last_demo()):
            self._search_lengths += 1
            return
        found = self._worth_learning(next(iter(result.demos.values()), None))
        # A search that went elsewhere may not know the rooms of the demo that stays.
        if result.game_config and (found or not self._number):
            self.state.survey, self.state.found_config = result.survey, result.game_config
        self._choose_demo(found, self._spent)
        self.folder.drop_search(self._number)
        if result.game_config and not self._number:
            self.display.game_config(self.folder.game_config(self.state.config.game))

    def _worth_learning(self, found: Demo | None) -> Demo | None:
        """Another way need only beat the agent. Any other new demo must beat the last."""
        demo = self._last_demo()
        if found and demo and self._number:
            found = demos.cut_to(found, demo.frames + self._budget.learnable_frames(self._spent))
        if not (found and demo):
            return found
        if self._round.plan.search == "anew":
            return found if found.score > self._scores()[-1] else None
        return found if demos.is_better(found, demo) else None

    def _choose_demo(self, found: Demo | None, spent: Spent) -> None:
        this = self._round
        if found and self._scores() and schedule.has_new_ground(found.score, self._scores()[-1]):
            this.plan = this.plan._replace(follows_route=True)
        demo = found or self._last_demo()
        assert demo
        demo.save(self.folder.round_demo(self._number))
        has_route = self._tracking.get("fields") and not is_race(demo.rewards)
        if not (has_route or self._has_pace):
            this.plan = this.plan._replace(follows_route=False)
        if not self._number:  # training first looks for the player in the demo
            spent = spent.plus(frames_to_sample(demo.frames, STEP_FRAMES), 0)
        this.training_began, this.demo_score = spent, demo.score
        self.folder.save(self.state)
        self._say(f"a demo of {demo.score:,.10g} points in {demo.frames:,} frames")

    # Training.

    def _training_stage(self, began: Spent) -> tuple[TrainConfig, Checkpoint | None]:
        number, this, budget = self._number, self._round, self._budget
        end = 1.0 if self._has_pace else budget.round_end(this.began)
        keys: dict[str, Any] = budget.stage_keys(end - budget.share(began))
        kind = self._training_kind()
        keys["preset"] = f"solve_{kind}"
        keys["demo"], keys["run_dir"] = (
            self.folder.round_demo(number),
            self.folder.training(number).path,
        )
        if not self.folder.training(number).resumable():
            if kind == "route":
                has_lives = Emulator(self.state.config.game).lives() > 0
                keys |= schedule.route_keys(budget.share(this.began), has_lives)
            if number:
                keys["init_from"] = self.folder.training(number - 1).best
            elif frames := keys["total_frames"]:
                keys["imitation.first_batches"] = min(
                    frames // _FRAMES_PER_FIRST_BATCH, _FIRST_BATCHES
                )
        self._earlier_updates: int | None = None
        self._published = 0
        self._announce(f"training {_TRAINING[kind]}")
        return settings.training_config(self.state, self._files, keys)

    def _training_kind(self) -> str:
        if not self._has_pace:
            return "route" if self._round.plan.follows_route else "reward"
        demo = Demo.load(self.folder.round_demo(self._number))
        return "race" if is_race(demo.rewards) else "pace"

    def on_update(self, row: Row) -> None:
        number, began, folder = self._number, self._round.training_began or Spent(), self.folder
        # The first row is in the round's own file by now, and any rolled-back ones are gone.
        is_first = self._earlier_updates is None
        if self._earlier_updates is None:
            self._earlier_updates = folder.rewrite_metrics(self.state.rounds)
        row = in_whole_run(row, number, began, self._earlier_updates)
        if not is_first:
            folder.append_metrics(row)
        self._publish(began)
        self._pass_on(row | {"stage": "training"})

    def _publish(self, began: Spent) -> None:
        """A round scores the agent that it begins with, so its best is the best of all."""
        saved_at = self.folder.training(self._number).best.stat().st_mtime_ns
        if saved_at != self._published:
            self._published = saved_at
            self.folder.publish(self._number, began)

    def trained(self, result: TrainResult) -> None:
        this, began = self._round, self._round.training_began or Spent()
        self._publish(began)
        self._spent, this.score = began.plus(result.frames, result.seconds), result.best_evaluation
        if not self._has_stopped(result):
            this.ended = self._spent
            score = "not scored" if this.score is None else f"at {this.score:,.0f} points"
            self._say(f"the best agent is {score}")
        self.folder.save(self.state)

    # For both.

    def _say(self, news: str) -> None:
        print(f"Round {self._number + 1}: {news}.", flush=True)

    def _announce(self, doing: str) -> None:
        best = f" | best agent {scores[-1]:,.0f}" if (scores := self._scores()) else ""
        self.display.heading = f"round {self._number + 1}, {doing}{best}"
        self.display.share = self._budget.share(self._spent)

    def _pass_on(self, row: Row) -> None:
        self._spent = Spent(row["frames"], row["seconds"])
        self.display.share = self._budget.share(self._spent)
        self.callbacks(row)
        if self.callbacks.stopping or self._stop.is_set():  # as by a signal while it was starting
            raise Stop

    def _has_stopped(self, result: ExploreResult | TrainResult) -> bool:
        if result.signal or result.ending == "signal":
            self._stop.number = result.signal
            self._stop.set()
        return result.ending in ("signal", "callback")

    def result(self) -> SolveResult:
        state, stop, scores = self.state, self._stop, self._scores()
        ending: Ending = (
            "signal" if stop.is_set() else "callback" if self.callbacks.stopping else "budget"
        )
        found = [done.demo_score for done in state.rounds if done.demo_score is not None]
        best = (scores[-1] if scores else None, max(found, default=None))
        return SolveResult(
            self.folder.path,
            ending,
            *self._spent,
            *best,
            state.game_config,
            state.config,
            stop.number,
        )


def _untrained(config: TrainConfig) -> Checkpoint:
    """The run's agent until the first round has trained one."""
    actions = len(Emulator(config.game).action_set)
    weights = Policy(config.observation.shape, actions, config.policy).state_dict()
    return Checkpoint(config, actions, weights, summary([Demo.empty(config.game)]), 0, 0.0)
