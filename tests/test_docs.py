"""The docs' examples run, and their links lead somewhere."""

import importlib
import re
import shlex
import shutil
import sys

import pytest
from support import ROOT, TINY, finish

from montezuma_backward.runtime.mpi import World

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Added to each command, so that it does all of its work but briefly.
BRIEFLY = {
    "train": [*TINY, "total_frames=1", "imitation.first_batches=1", "evaluation.episodes=1"],
    "evaluate": ["episodes=1", "max_episode_frames=400", "processes=1", "window=false"],
    "explore": ["total_frames=1e4", "processes=1", "shorten=false"],
    "solve": [*TINY, "total_frames=1", "processes=1", "imitation.first_batches=1"],
    "report": ["--episodes", "0"],
}
# Files that the reader brings, and the bundled demos that stand in for them.
STAND_INS = {
    "Pong.demo": "pong.demo",
    "MontezumaRevenge.demo": "montezuma-level-1.demo",
    "mine.demo": "montezuma-first-room.demo",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    """Each as the command's name and its arguments. A block marked `sh` takes too long to run."""
    lines = "".join(blocks(page, "bash")).replace("\\\n", "")
    found = re.findall(r"python -m montezuma_backward\.(\w+) ((?:[^'\n]|'[^']*')*)", lines)
    return [(name, shlex.split(arguments, comments=True)) for name, arguments in found]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, source in STAND_INS.items():
        shutil.copyfile(ROOT / "demos" / source, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "code", [pytest.param(code, id=page.stem) for page in PAGES for code in blocks(page, "python")]
)
def test_a_python_example_runs_in_a_fresh_process(code, checkout):
    assert "Traceback" not in finish([sys.executable, "-c", code]).stderr


@pytest.mark.parametrize("page", [*filter(commands, PAGES)], ids=lambda page: page.stem)
@pytest.mark.slow
def test_a_pages_commands_run_in_order(page, checkout, tmp_path, capsys):
    files = [*blocks(page, "yaml"), *blocks(page, "python")]
    for text in (text for text in files if text.startswith("# ")):
        path = tmp_path / text.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for name, arguments in commands(page):
        module = importlib.import_module(f"montezuma_backward.{name}")
        if name == "record":  # it needs a player, whom the recorder's own tests supply
            shutil.copyfile(tmp_path / "mine.demo", module.read_arguments(arguments).out)
        elif "--help" not in arguments:
            module.main([*arguments, *BRIEFLY.get(name, [])], World())
            assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
