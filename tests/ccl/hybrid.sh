#!/bin/bash
# The conformance suite on hybrid, on stand-ins and without Slurm.
set -euo pipefail
# shellcheck source=tests/ccl/standins.bash
source "$(dirname "$0")/standins.bash"

ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory mixed --seed 2
# These have a group whose launch on one communicator must wait for an earlier request on another.
for seed in 30 50; do
    [[ -z ${SANITIZED:-} ]] || break
    ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory mixed --seed $seed random_program
done
# Without --quick, calls between two ranks have enough slices to reuse the pipeline's buffers.
ICCL_BACKEND=hybrid suite 'moore metax' --memory device sizes
