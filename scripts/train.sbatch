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

# Load the cluster's MPI here if it needs that, for example: module load openmpi
output=$(mktemp)
trap 'rm -f "$output"' EXIT
srun --mpi="${MPI_PLUGIN:-pmix}" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${PYTHON:-.venv/bin/python}" -m montezuma_backward.train "run_dir=runs/slurm-$SLURM_JOB_ID" "$@" |
    tee "$output"
if grep -q '^Stopped and saved' "$output"; then
    scontrol requeue "$SLURM_JOB_ID"
fi
