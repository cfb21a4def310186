#!/bin/bash
#SBATCH --job-name=iccl-example
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=5
#SBATCH --iccl-timeout=60s
#
# Usage: sbatch job.sbatch PROGRAM [ARGS]
#
# The --iccl options above reach every srun in this script, and turn PMIx on for it.
set -eu

srun "${1:?name a program, such as build/examples/all_reduce}" "${@:2}"
