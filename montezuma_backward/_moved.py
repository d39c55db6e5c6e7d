"""Keep the imports of earlier releases working, for modules that have moved since."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "agent": "evaluation.agent",
    "checkpoint": "checkpoints.checkpoint",
    "distributed": "runtime.mpi",
    "emulator": "envs.atari.emulator",
    "envs.atari_replay": "envs.atari.replay",
    "envs.replay_reset": "curriculum.replay_reset",
    "episodes": "envs.episodes",
    "files": "runtime.files",
    "run_folder": "checkpoints.run_folder",
    "worker": "runtime.workers",
}
_PREFIX = f"{__package__}."


class MovedModules(MetaPathFinder, Loader):
    """Importing an old name gives the module under its new one."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        moved = name.startswith(_PREFIX) and name.removeprefix(_PREFIX) in MOVED
        return ModuleSpec(name, self) if moved else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = import_module(_PREFIX + MOVED[name.removeprefix(_PREFIX)])
