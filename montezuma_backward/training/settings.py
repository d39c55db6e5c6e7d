"""Build the config of a new or a resumed run from `train`'s keys."""

from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from montezuma_backward.checkpoints.checkpoint import Checkpoint, newest_whole
from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import TrainConfig, components, compose
from montezuma_backward.config.compose import Keys
from montezuma_backward.config.files import PATH_KEYS, ConfigFiles, read_yaml
from montezuma_backward.demos import schema
from montezuma_backward.demos.demo import game_of, start_of
from montezuma_backward.envs import games
from montezuma_backward.envs.tasks import making
from montezuma_backward.errors import UserError
from montezuma_backward.training.demos import demo_paths

_INIT_EVALUATION_SHARE = 0.05
_FIXED_KEYS = (
    *("game", "env", "mode", "difficulty", "env_seed", "reset_options"),
    *("preset", "seed", "curriculum.start_rule", "auxiliary_losses"),
)


class _Sources:
    """What the user has said, apart from the files of the game and the preset."""

    def __init__(self, keys: Mapping[str, Any], files: ConfigFiles) -> None:
        self.files = files
        self.typed = typed = compose.checked_keys(keys, TrainConfig, "config")
        file = compose.take_paths(typed, "config").get("config")
        self.written = written = read_yaml(Path(file)) if file else {}
        # Set last, as they are: Hydra's grammar would refuse or reinterpret them.
        self.given = {key: written.pop(key) for key in (*PATH_KEYS, "env") if key in written}
        self.given |= compose.take_paths(typed, *PATH_KEYS) | compose.take_classes(typed)
        if "env" in typed:
            self.given["env"] = typed.pop("env")
        self.options: Keys = {}  # the files that game= and preset= choose
        self._choose(*(typed.pop(key, written.pop(key, None)) for key in ("game", "preset")))

    def _choose(self, game: Any, preset: Any) -> None:
        given, files = self.given, self.files
        if game or given.get("env"):
            given["game"], self.options["game"], given["env"] = games.named(
                game, given.get("env"), files
            )
        if preset:
            given["preset"] = self.options["preset"] = str(preset).lower()
            if given["preset"] not in files.options_of("preset"):
                raise UserError(
                    f"There is no preset called {preset!r}. Use "
                    f"{', '.join(files.options_of('preset'))}, or your own with --config-dir."
                )

    def sets(self, key: str) -> bool:
        section, _, name = key.rpartition(".")
        written = self.written.get(section) if section else self.written
        return key in self.typed | self.given or (isinstance(written, dict) and name in written)

    def composed(self, name: str, base: Keys, options: Keys, fallback: Keys) -> TrainConfig:
        """`fallback` takes the place of what `base` and the options say, but not the user."""
        typed = self.typed
        content = compose.composed(name, base, options | typed, self.files)
        for key, value in self.written.items():
            if isinstance(value, dict) and isinstance(content.get(key), dict):
                content[key] |= {k: v for k, v in value.items() if f"{key}.{k}" not in typed}
            elif key not in typed:
                content[key] = value
        content.pop("search", None)  # the game's settings for `explore`
        unset = {key: value for key, value in fallback.items() if not self.sets(key)}
        return compose.validated(TrainConfig, content, unset | self.given)

    def discount_fallback(self) -> Keys:
        """A discount that the user has given is not raised."""
        return {"ppo.demo_discount": None} if self.sets("ppo.discount") else {}

    def new_run(self, fallback: Keys) -> TrainConfig:
        if self.typed.get("max_minutes", self.written.get("max_minutes")) not in (None, "null"):
            fallback = fallback | {"total_frames": None}  # it takes the place of a preset's budget
        fallback = fallback | self.discount_fallback()
        compose_with = partial(self.composed, "train", compose.defaults_of(TrainConfig))
        config = compose_with(self.options, fallback)
        if not config.env or "preset" in self.options:
            return config
        if _is_for_one_world(config):
            return compose_with(
                self.options, {"policy.encoder": config.policy.encoder or "flat"} | fallback
            )
        return compose_with(self.options | {"preset": "reverse_forward"}, fallback)

    def named_classes(self) -> Keys:
        """The user may have named them in any of their own files."""
        named = {key: self.given.get(key) for key in components.BUILT_IN}
        for content in (self.written, *self.files.own.values()):
            for key in named:
                section, _, name = key.rpartition(".")
                holder = content.get(section) if section else content
                value = holder.get(name) if isinstance(holder, dict) else None
                named[key] = [*compose.listed(named[key]), *compose.listed(value)]
        return named


def _is_for_one_world(config: TrainConfig) -> bool:
    """What the first release could train on is still trained and scored as it was there.

    That is discrete actions, demos of seed 0, and an environment that saves its own state.
    """
    with suppress(UserError):  # loading them says what is wrong with the demos or the environment
        files = [schema.parse(schema.read_bytes(path)) for path in demo_paths(config)]
        if not any(file.continuous or file.seed or file.options for file in files):
            with closing(making.make(making.find_spec(str(config.env)))) as env:
                return env.has_wrapper_attr("restore_state")
    return False


def named_classes(keys: Mapping[str, Any], files: ConfigFiles) -> Keys:
    return _Sources(keys, files).named_classes()


def train_config(
    keys: Mapping[str, Any], files: ConfigFiles | None = None
) -> tuple[TrainConfig, Checkpoint | None]:
    """The config, and the checkpoint to resume from if `run_dir=` holds one."""
    sources = _Sources(keys, files or ConfigFiles())
    run_dir = sources.given.get("run_dir")
    if run_dir and (resumed := newest_whole(RunFolder(Path(run_dir)))):
        return _resumed_run(sources, resumed)
    config = sources.new_run({})
    if config.demo and "game" not in sources.given:
        game = None
        with suppress(UserError):  # loading the demo says what is wrong with it
            game = game_of(demo_paths(config)[0])
        if game:
            return train_config({**keys, "game": game}, files)
    config = _run_from_agent(sources, config) if config.init_from else config
    return _starting_as_demo(config), None


def _starting_as_demo(config: TrainConfig) -> TrainConfig:
    """A checkpoint holds the config but no demo, and evaluation must begin the same game."""
    with suppress(UserError):  # loading the demo says what is wrong with it
        mode, difficulty, seed = start_of(demo_paths(config)[0])
        stated = {"mode": mode, "difficulty": difficulty, "env_seed": seed or None}
        if config.curriculum.forward:
            del stated["env_seed"]
        config = config.replaced({k: v for k, v in stated.items() if config.get(k) is None})
    if config.env and (config.mode, config.difficulty) != (None, None):
        raise UserError("mode= and difficulty= are for Atari games, and cannot be used with env=.")
    return config


def _run_from_agent(sources: _Sources, config: TrainConfig) -> TrainConfig:
    """It has the agent's network, leaves its weights alone, and scores it before any change."""
    agent = Checkpoint.load(str(config.init_from)).trusting(sources.named_classes())
    agent.require_trusted(components.NETWORK_KEYS)
    share = config.evaluation.share or _INIT_EVALUATION_SHARE
    kept = {"imitation.first_batches": 0, "evaluation.share": share}
    config = sources.new_run(agent.config.network_settings() | kept)
    if 0 < agent.config.policy.scenes < config.policy.scenes:  # as in the config of such a run
        config = config.replaced({"policy.scenes": agent.config.policy.scenes})
    if changed := config.network_changes(agent.config):
        raise UserError(
            f"The weights in {config.init_from} do not fit this run: they need "
            f"{' '.join(changed)}. Leave those keys out, or leave out init_from=."
        )
    return config


def _resumed_run(sources: _Sources, resumed: Checkpoint) -> tuple[TrainConfig, Checkpoint]:
    resumed = resumed.naming_env(sources.given.get("env"))
    resumed.require_env(sources.given.get("env"))
    resumed = resumed.trusting(sources.named_classes())
    if resumed.trainer is None:
        raise UserError(
            f"{sources.given['run_dir']} holds only an agent's weights. Use init_from= instead."
        )
    before, saved = resumed.config, resumed.config.model_dump(mode="json")
    sources.given = {key: saved.pop(key) for key in (*PATH_KEYS, "env")} | sources.given
    if sources.given["env"]:
        sources.given["game"] = saved["game"]
    config = sources.composed("defaults", saved, {}, sources.discount_fallback())
    resumed.require_trusted(key for key in components.BUILT_IN if not sources.sets(key))
    adds_scenes = before.init_from or before.policy.all_scenes
    if adds_scenes and 0 < config.policy.scenes < before.policy.scenes:
        config = config.replaced({"policy.scenes": before.policy.scenes})  # it added some itself

    needed = [f"{k}={before.get(k)}" for k in _FIXED_KEYS if config.get(k) != before.get(k)]
    needed += config.network_changes(before)
    if bool(config.evaluation.share) != bool(before.evaluation.share):
        needed.append(f"evaluation.share={before.evaluation.share}")  # it picks best.pt
    if needed:
        raise UserError(
            f"{config.run_dir} holds a run with {' '.join(needed)}, which cannot change. "
            "Resume it as it is, or give another run_dir=."
        )
    return config, resumed
