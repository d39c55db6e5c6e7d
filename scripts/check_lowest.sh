#!/usr/bin/env bash
# Run the tests on the lowest versions that pyproject.toml allows. Arguments go to pytest.
# It downloads about 3 GB, most of it for torch, so .ci/run leaves it out. Run it when a bound changes.
#   scripts/check_lowest.sh -n 2 -m ''
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work"
export VIRTUAL_ENV=$work PATH=$work/bin:$PATH
pip install --quiet uv

# With --no-deps no package lifts another's bound, so bounds that conflict fail the install.
extras=mpi,record,examples,minari,mlflow,wandb
uv pip compile --quiet --resolution lowest-direct --no-deps --no-annotate --no-header \
    --extra "$extras" pyproject.toml | tee "$work/lowest.txt"
uv pip install --quiet --constraint "$work/lowest.txt" --editable ".[$extras,dev]"
pytest "$@"
