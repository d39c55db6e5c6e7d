"""Train an agent from one demo, by moving the start of its episodes backward.

Examples:
  python -m montezuma_backward.train game=montezuma
  mpirun -n 8 python -m montezuma_backward.train game=montezuma
  python -m montezuma_backward.train game=montezuma preset=guided     (imitation and shaping)
  python -m montezuma_backward.train game=pong demo=Pong.demo total_frames=5e6
  python -m montezuma_backward.train game=adroit_door demo=door-v0_demos.pickle
  python -m montezuma_backward.train env=MiniGrid-MultiRoom-N6-v0 demo=my_demos/
  python -m montezuma_backward.train run_dir=runs/first max_minutes=60    (resumes runs/first)
  python -m montezuma_backward.train config=mine.yaml                     (keys from a file)
  python -m montezuma_backward.train --config-dir mine game=my_game       (mine/game/my_game.yaml)
  python -m montezuma_backward.train curriculum.start_rule=my_rules:Uniform
  python -m montezuma_backward.train --multirun seed=0,1,2 ppo.clip=0.1,0.2 run_dir=runs/sweep

Games and presets change some of the defaults below; a run's config.yaml shows what it used.
"""

import shlex
from collections.abc import Container

from montezuma_backward.config import TrainConfig, components
from montezuma_backward.config.compose import Keys, help_text, split_arguments
from montezuma_backward.config.files import ConfigFiles, take_flags
from montezuma_backward.config.sweep import Sweep, read_sweep
from montezuma_backward.envs.tasks.making import is_plain_id
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.display import clock
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.runner import train
from montezuma_backward.training.settings import train_config
from montezuma_backward.training.state import TrainResult


def _code_keys(config: TrainConfig, keys: Container[str]) -> list[str]:
    """The keys that name the user's own code, which later commands must name again."""
    named = {"env": config.env} if config.env and not is_plain_id(config.env) else {}
    for key in filter(keys.__contains__, config.own_classes()):
        value = config.get(key)
        named[key] = value if isinstance(value, str) else f"[{','.join(value)}]"
    return [f"{key}={value}" for key, value in named.items()]


def _command(name: str, *arguments: str) -> str:
    return f"  python -m montezuma_backward.{name} {shlex.join(arguments)}"


def print_farewell(result: TrainResult) -> None:
    config, folder, rate = result.config, str(result.run_dir), result.power_on_rate
    headline = {"mastered": "The agent has mastered the demo", "budget": "The budget is spent"}
    standing = f"Starting point: frame {result.starting_point:,}."
    if result.best_evaluation is not None and result.rates_success:
        standing = f"Best success on unseen starts in training: {result.best_evaluation:.0%}."
    elif result.best_evaluation is not None:
        standing = (
            f"Best mean score from the game's start in training: {result.best_evaluation:,.0f}."
        )
    elif rate is not None:
        standing += f" Success from the game's start in training: {rate:.0%}."
    after = f"after {result.frames:,} frames and {clock(result.seconds)}."
    lines = [f"{headline.get(result.ending, 'Stopped and saved')} {after}", standing]

    evaluate = [f"checkpoint={folder}", *_code_keys(config, components.NETWORK_KEYS)]
    if result.demo.rewards.min() >= 0 and not config.curriculum.forward:
        # Past its demo an agent often stands still, and whole episodes then take far longer.
        lines += ["To watch it and see how often it matches the demo:"]
        lines += [
            _command(
                "evaluate", *evaluate, f"stop_at_score={result.demo.score!r}".removesuffix(".0")
            )
        ]
    lines += ["To score whole episodes:", _command("evaluate", *evaluate)]
    lines += ["To see what it has learned:", _command("report", folder)]

    more = [f"total_frames={2 * result.frames}", "max_minutes=null", "stop_when_mastered=false"]
    more = more if result.ending in headline else []
    falls = result.ending == "budget" and config.ppo.final_learning_rate_share != 1
    lines += [
        "To train on" + ", at the final learning rate (init_from= starts it anew)" * falls + ":"
    ]
    lines += [
        _command("train", f"run_dir={folder}", *_code_keys(config, components.BUILT_IN), *more)
    ]
    print(*lines, sep="\n", flush=True)


def _train(keys: Keys, files: ConfigFiles, world: World) -> TrainResult:
    config, resumed = world.on_first_rank(lambda: train_config(keys, files))
    result = train(config, resumed, world, on_slow_stop=print_farewell)
    if world.rank == 0:
        print_farewell(result)
    return result


def _checked_sweep(keys: Keys, files: ConfigFiles) -> Sweep:
    sweep = read_sweep(keys)
    for run in sweep.runs:  # so that a mistake in the last does not wait for the first
        train_config(run, files)
    return sweep


def main(arguments: list[str], world: World) -> None:
    flags, arguments = world.on_first_rank(lambda: take_flags(arguments, sweeps=True))
    keys, files = world.on_first_rank(
        lambda: (split_arguments(arguments), ConfigFiles(flags.config_dir))
    )
    if not flags.multirun:
        _train(keys, files, world)
        return
    sweep = world.on_first_rank(lambda: _checked_sweep(keys, files))
    if world.rank == 0:
        folder = shlex.quote(str(sweep.folder))
        print(f"A sweep of {len(sweep.runs)} runs. To resume it, repeat it with run_dir={folder}")
    if all(_train(run, files, world).ending != "signal" for run in sweep.runs) and world.rank == 0:
        print("To compare the runs:", _command("report", str(sweep.folder)), sep="\n")


if __name__ == "__main__":
    run_command(main, help_text(__doc__, TrainConfig))
