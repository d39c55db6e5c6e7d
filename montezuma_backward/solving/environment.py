"""`solve` outside Atari: search for demos, and then train on them, in one folder and budget."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from montezuma_backward.checkpoints.checkpoint import Checkpoint
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import TrainConfig
from montezuma_backward.config.compose import checked_keys, take_paths, validated
from montezuma_backward.config.files import ConfigFiles
from montezuma_backward.envs import games
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Callback, Row, Stop
from montezuma_backward.runtime.files import new_folder
from montezuma_backward.runtime.mpi import World
from montezuma_backward.search.config import ExploreConfig
from montezuma_backward.search.run import explore
from montezuma_backward.solving.config import DEFAULT_FRAMES, SolveConfig, SolveResult
from montezuma_backward.solving.folder import SolveFolder
from montezuma_backward.training.demos import load_demos
from montezuma_backward.training.runner import train
from montezuma_backward.training.settings import train_config
from montezuma_backward.training.state import TrainResult

_DEMOS = 50
_SEARCH_SHARE = 0.25  # of the budget, once there is a demo
# The search's frames, once a demo has reached a goal, and once one has only a score.
_FRAMES_WITH_GOAL, _FRAMES_WITH_SCORE = 50_000, 500_000


def names_env(keys: Mapping[str, Any], files: ConfigFiles) -> bool:
    typed = {key: keys[key] for key in ("game", "env") if keys.get(key)}
    paths = take_paths(
        checked_keys({k: keys[k] for k in ("run_dir", "demo") if k in keys}, SolveConfig),
        "run_dir",
        "demo",
    )
    if not typed and paths.get("run_dir"):
        folder = SolveFolder(Path(paths["run_dir"]))
        if folder.state_file.exists() or folder.resumable():
            return not folder.state_file.exists() and bool(Checkpoint.load(folder.path).config.env)
        if (folder.path / "found").is_dir():
            raise UserError(
                f"{folder.path} has not got past its search. Resume it with its first command."
            )
    demo = paths.get("demo")
    if isinstance(demo, str) and Path(demo).is_dir():
        demo = str(min(Path(demo).glob("*.demo"), default=demo))
    return bool(games.take(typed, demo if isinstance(demo, str) else None, files).env)


def _config(keys: Mapping[str, Any], files: ConfigFiles) -> tuple[TrainConfig, Checkpoint | None]:
    own = {key: value for key, value in keys.items() if key != "processes"}
    config, resumed = train_config({"preset": "reverse_forward"} | own, files)
    changes: dict[str, Any] = {
        "run_dir": config.run_dir or str(new_folder("runs", config.game).absolute())
    }
    if not (config.total_frames or config.max_minutes):
        changes["total_frames"] = DEFAULT_FRAMES
    return config.replaced(changes), resumed


def solve(
    keys: Mapping[str, Any],
    files: ConfigFiles,
    world: World,
    callbacks: Sequence[Callback] = (),
    on_slow_stop: Callable[[SolveResult], None] | None = None,
) -> SolveResult:
    """It ends when the agent has mastered a goal, or else with its budget."""
    config, resumed = world.on_first_rank(lambda: _config(keys, files))
    spent = (0, 0.0)

    def pass_on(stage: str) -> list[Callback]:
        return [lambda row, to=to: to(row | {"round": 1, "stage": stage}) for to in callbacks]  # type: ignore[misc]

    if not (resumed or config.demo):
        folder = RunFolder(Path(str(config.run_dir)))
        world.on_first_rank(folder.refuse_if_used)
        enough = _Enough(config)
        search = world.on_first_rank(lambda: _search_config(config, keys, folder))
        found = explore(search, world, [*pass_on("search"), enough])
        spent = found.frames, found.seconds
        if found.ending in ("signal", "callback") and not world.on_first_rank(lambda: enough.met):
            scores = [demo.score for demo in found.demos.values()]
            return SolveResult(
                folder.path,
                found.ending,
                *spent,
                None,
                max(scores, default=None),
                {},
                _own(config),
                found.signal,
            )
        config = config.replaced({"demo": str(folder.path / "found")})
        if not (_sets_imitation(keys) or world.on_first_rank(lambda: _has_goal(config))):
            config = config.replaced({"imitation.first_batches": 0})  # such a demo is mostly luck
    if config.stop_when_mastered is None:
        config = config.replaced(
            {"stop_when_mastered": world.on_first_rank(lambda: _has_goal(config))}
        )
    slow_stop = (lambda result: on_slow_stop(_result(result))) if on_slow_stop else None
    return _result(train(config, resumed, world, pass_on("training"), slow_stop, spent=spent))


def _search_config(
    config: TrainConfig, keys: Mapping[str, Any], folder: RunFolder
) -> ExploreConfig:
    shared = config.model_dump(
        include={"game", "env", "reset_options", "seed", "total_frames", "max_minutes"}
    )
    out = str(folder.path / "found" / "found.demo")
    return validated(
        ExploreConfig, shared | {"out": out, "demos": _DEMOS}, {"processes": keys.get("processes")}
    )


def _sets_imitation(keys: Mapping[str, Any]) -> bool:
    return any(key.startswith("imitation") for key in keys)


def _has_goal(config: TrainConfig) -> bool:
    """Without one, matching a searched demo's score is no reason to stop."""
    simulator = simulator_for(config)
    goal = simulator.goal(simulator.replays(load_demos(config)[:1]))
    return bool(goal and goal.is_final)


class _Enough:
    """Ends the search when more demos are worth less than the training that they would cost."""

    def __init__(self, config: TrainConfig) -> None:
        self._config, self.met = config, False

    def __call__(self, row: Row) -> None:
        is_late = self._config.budget_spent(row["frames"], row["seconds"]) >= _SEARCH_SHARE
        frames = _FRAMES_WITH_GOAL if row["demos"] else _FRAMES_WITH_SCORE
        if row["best_score"] is not None and (is_late or row["frames"] >= frames):
            self.met = True
            raise Stop


def _own(config: TrainConfig) -> SolveConfig:
    return SolveConfig(**config.model_dump(include=SolveConfig.model_fields.keys() - {"demo"}))


def _result(trained: TrainResult) -> SolveResult:
    return SolveResult(
        trained.run_dir,
        trained.ending,
        trained.frames,
        trained.seconds,
        trained.best_evaluation,
        trained.demo.score,
        {},
        _own(trained.config),
        trained.signal,
        trained.rates_success,
    )
