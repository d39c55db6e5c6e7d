"""The lower bounds in pyproject.toml, which scripts/check_lowest.sh installs and tests."""

import tomllib

import pytest
from packaging.requirements import Requirement
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [line for name in EXTRAS.keys() - {"dev", "benchmark"} for line in EXTRAS[name]]
RANGES = {r.name: r.specifier for r in map(Requirement, PROJECT["dependencies"] + FOR_USERS)}


def test_all_that_users_install_has_a_lower_bound():
    assert not [name for name, allowed in RANGES.items() if "0.0.1" in allowed]


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("torch", "2.9.1"),  # CVE-2026-24747, in `weights_only`
        ("filelock", "4.0.0"),  # without flock, it gives a held lock to a second job
        ("opencv-python-headless", "4.9.0.80"),  # does not import beside NumPy 2
        ("mlflow", "3.8.0"),  # cannot open a database with SQLAlchemy 2.1
    ],
)
def test_a_release_with_a_known_fault_is_ruled_out(name, version):
    assert version not in RANGES[name]
