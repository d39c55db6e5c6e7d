"""The rules of docs/architecture.md."""

import ast
import re

import pytest
from support import ROOT

PACKAGE = ROOT / "montezuma_backward"
FILES = {str(path.relative_to(PACKAGE)): path.read_text() for path in PACKAGE.rglob("*.py")}
# From the bottom up. A folder may import those before it, and those on its own line.
LAYERS = [
    ["errors", "_moved"],
    ["runtime"],
    ["config"],
    ["demos", "envs"],
    ["curriculum"],
    ["models"],
    ["algorithms"],
    ["checkpoints"],
    ["loggers"],
    ["evaluation", "recording", "search"],
    ["reporting", "training"],
    ["solving"],
]
CORE = (
    "algorithms",
    "checkpoints",
    "config",
    "curriculum",
    "evaluation",
    "loggers",
    "models",
    "training",
)


def imported(text):
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    level = {name: number for number, names in enumerate(LAYERS) for name in names}
    upward = [
        (file, name)
        for file, text in FILES.items()
        for name in imported(text)
        if "/" in file and name.startswith("montezuma_backward.")
        if level[name.split(".")[1]] > level[file.split("/")[0]]
    ]
    assert not upward


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [(r"\bale_py\b|\.ale\b", "envs/atari/"), (r"from mpi4py|import mpi4py", "runtime/")],
)
def test_one_folder_knows_each_library(pattern, allowed):
    users = [file for file, text in FILES.items() if re.search(pattern, text)]
    assert users
    assert all(file.startswith(allowed) for file in users)


def test_the_core_knows_neither_atari_nor_a_preset():
    pattern = r"""envs\.atari|preset\s*(==|!=|in\b)|["']guided["']"""
    assert not [f for f, text in FILES.items() if f.startswith(CORE) and re.search(pattern, text)]
