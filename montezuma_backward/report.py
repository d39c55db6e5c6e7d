"""Write one HTML page about finished or running jobs, or their curves as CSV.

Examples:
  python -m montezuma_backward.report runs/first
  python -m montezuma_backward.report runs/first runs/second --out comparison.html
  python -m montezuma_backward.report runs/sweep --out curves.csv
  python -m montezuma_backward.report runs/sweep --episodes 0     (every run in it, no play)
"""

import argparse
from pathlib import Path

from montezuma_backward.errors import UserError
from montezuma_backward.reporting.curves import as_csv
from montezuma_backward.reporting.page import page
from montezuma_backward.reporting.runs import Run, find_runs, grouped
from montezuma_backward.runtime.command import run_command
from montezuma_backward.runtime.files import atomic_write, short_names, user_path
from montezuma_backward.runtime.hardware import torch_threads
from montezuma_backward.runtime.mpi import World


def make_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "python -m montezuma_backward.report", description=__doc__, formatter_class=layout
    )
    parser.add_argument("runs", nargs="+", type=user_path, metavar="RUN_DIR")
    parser.add_argument(
        "--out",
        "-o",
        type=user_path,
        default=Path("report.html"),
        help="FILE.html or FILE.csv; default: report.html",
    )
    parser.add_argument(
        "--episodes", type=int, default=10, help="for each run's score; 0 for no score or clip"
    )
    parser.add_argument("--env", help="a run's env=module:id, if you trust it to be imported")
    return parser


def report(paths: list[Path], out: Path, episodes: int, env: str | None = None) -> None:
    if out.suffix.lower() not in (".html", ".htm", ".csv") or out.is_dir():
        raise UserError(f"--out must be a file that ends in .html or .csv, and {out} is not.")
    if episodes < 0:
        raise UserError("--episodes must be 0 or more.")
    folders = find_runs(paths)
    names = short_names([folder.path for folder in folders])
    runs = {name: Run.read(folder) for name, folder in zip(names, folders, strict=True)}
    as_page = out.suffix.lower() != ".csv"
    with atomic_write(out) as file, torch_threads(1):
        for name, run in runs.items() if as_page else ():
            print(f"Looking at {name}", flush=True)
            run.illustrate(episodes, env)
        file.write((page(runs) if as_page else as_csv(grouped(runs))).encode(errors="replace"))
    print(f"Wrote {out}")


def main(arguments: list[str], world: World) -> None:
    options = make_parser().parse_args(arguments)
    world.on_first_rank(lambda: report(options.runs, options.out, options.episodes, options.env))


if __name__ == "__main__":
    run_command(main)
