"""Plan the evaluations that `evaluate`'s keys ask for: each checkpoint, by each protocol."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from montezuma_backward.checkpoints.checkpoint import Checkpoint, locate
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import EvaluateConfig, components, compose
from montezuma_backward.demos.minari_datasets import check_new_id
from montezuma_backward.envs.registry import simulator_for
from montezuma_backward.errors import UserError
from montezuma_backward.evaluation.unfinished import Unfinished, unfinished_name
from montezuma_backward.runtime import memory
from montezuma_backward.runtime.desktop import open_display
from montezuma_backward.runtime.files import new_folder, short_names

_FOLDER = "evaluations"


class Evaluation(NamedTuple):
    name: str
    config: EvaluateConfig
    checkpoint: Checkpoint
    out: Path


class Plan(NamedTuple):
    evaluations: list[Evaluation]
    out: Path
    unfinished: Unfinished


def _paths(named: Any) -> list[str]:
    """A folder of runs, such as a sweep's, stands for each of them."""
    paths = []
    for path in named if isinstance(named, list) else [named]:
        folder = RunFolder(Path(path))
        runs = [] if folder.best.is_file() or folder.resumable() else folder.runs()
        paths += [str(run.path) for run in runs] or [path]
    return list(dict.fromkeys(paths))


def _protocols(named: Any, checkpoint: Checkpoint) -> list[str]:
    simulator = simulator_for(checkpoint.config)
    named, every = named or simulator.default_protocol, simulator.protocols
    text = ",".join(map(str, compose.listed(named))).lower().replace(" ", "")
    return list(every if text == "all" else dict.fromkeys(text.split(",")))


def _check_possible(config: EvaluateConfig, checkpoint: Checkpoint) -> None:
    simulator = simulator_for(checkpoint.config)
    if config.protocol not in simulator.protocols:
        simulator.refuse(f"protocol={config.protocol}")
    with simulator.stock_env(0, 1) as env:
        if config.save_demo:
            simulator.transcribed(env, [])


def plan_evaluations(keys: Mapping[str, Any]) -> Plan:
    typed = compose.checked_keys(keys, EvaluateConfig)
    given = compose.take_paths(typed, "checkpoint", "out") | compose.take_classes(typed)
    given["env"], protocols = typed.pop("env", None), typed.pop("protocol", None)
    if not given.get("checkpoint"):
        raise UserError("Say what to evaluate: checkpoint=FILE or checkpoint=RUN_DIR.")
    content = compose.composed("defaults", compose.defaults_of(EvaluateConfig), typed)
    paths, wanted = _paths(given["checkpoint"]), []
    names = short_names([path for path in paths if Path(path).is_absolute()])
    for path in paths:
        name = names.pop(0) if Path(path).is_absolute() else path  # a bundled agent's
        checkpoint = Checkpoint.load(file := locate(path)).trusting(given).naming_env(given["env"])
        checkpoint.require_env(given["env"])
        checkpoint.require_trusted(components.NETWORK_KEYS)
        for protocol in _protocols(protocols, checkpoint):
            choice = {"checkpoint": str(file), "protocol": protocol}
            config = compose.validated(EvaluateConfig, content, given | choice)
            _check_possible(config, checkpoint)
            wanted.append((name, config, checkpoint))
    _, config, checkpoint = wanted[0]
    if config.minari:
        if len(wanted) > 1:
            raise UserError("minari= takes one checkpoint and one protocol.")
        check_new_id(config.minari)
    if config.processes:  # each holds torch and an agent, as this one does
        needed = (min(config.processes, config.episodes) - 1) * memory.own_bytes()
        memory.require(needed, f"processes={config.processes}", "Use fewer.")
    if config.window:
        open_display("leave out window= and watch the video")
    label = f"{checkpoint.config.game}-{config.protocol if len(wanted) == 1 else 'comparison'}"
    name = unfinished_name(one[1:] for one in wanted)
    if config.out:
        out = Path(config.out)
    elif stopped := sorted(Path(_FOLDER).glob(f"*/{name}")):
        out = stopped[-1].parent
    else:
        out = new_folder(_FOLDER, Path(label).name)
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()  # fail now, not after an hour of play
    evaluations = [
        Evaluation(*one, out if len(wanted) == 1 else out / f"{number}-{one[1].protocol}")
        for number, one in enumerate(wanted, 1)
    ]
    return Plan(evaluations, out, Unfinished(out / name))
