#!/bin/bash
#SBATCH --job-name=iccl-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=10
#SBATCH --iccl
#
# Usage, in this folder: sbatch [--gpus-per-node=1] [--iccl-compress=int8] train.sbatch [ARGS]
#
# `python` must have PyTorch and the package in contrib/pytorch.
set -eu

export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}
srun python train.py "$@"
