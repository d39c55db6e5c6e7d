#!/usr/bin/env bash
# Make .venv in the checkout and install the package into it, with MPI and the recorder. Safe to run again.
# With --dev, also install the test and lint tools. Versions come from constraints.txt.
set -euo pipefail
cd "$(dirname "$0")/.."

python=${PYTHON:-python3}
"$python" -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else
    "Python 3.11 or newer is needed. Name one with PYTHON=python3.11.")'
[ -x .venv/bin/pip ] || "$python" -m venv .venv

extras=mpi,record
[ "${1:-}" = --dev ] && extras=$extras,examples,minari,mlflow,robotics,wandb,dev
.venv/bin/python -m pip install --constraint constraints.txt --editable ".[$extras]"
