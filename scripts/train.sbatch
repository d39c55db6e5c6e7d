#!/usr/bin/env bash
# From the checkout:  sbatch scripts/train.sbatch game=montezuma preset=paper demo=FILE
# Slurm sends USR1 two minutes before the time limit; the run saves, and the job queues itself again.
#SBATCH --job-name=montezuma
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=4
#SBATCH --time=24:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# A stop may take most of those two minutes. After that the job ends on its last checkpoint.
export MONTEZUMA_BACKWARD_STOP_SECONDS=${MONTEZUMA_BACKWARD_STOP_SECONDS:-100}

# The MPICH of scripts/setup.sh wins over any module. For the cluster's own MPI, name it here:
#   module load openmpi && export MPI4PY_LIBMPI=libmpi.so.40
python=${PYTHON:-.venv/bin/python}
plugin=${MPI_PLUGIN:-$(MPI4PY_RC_INITIALIZE=0 "$python" -c 'from mpi4py import MPI
print("pmix" if MPI.get_vendor()[0] == "Open MPI" else "pmi2")')}

output=$(mktemp)
trap 'rm -f "$output"' EXIT
status=0 # a slow stop aborts the ranks, which srun reports as a failure
srun --mpi="$plugin" --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
    "$python" -m montezuma_backward.train "run_dir=runs/slurm-$SLURM_JOB_ID" "$@" |
    tee "$output" || status=$?
if grep -q '^Stopped and saved' "$output"; then
    scontrol requeue "$SLURM_JOB_ID"
else
    exit "$status"
fi
