#!/bin/bash
# The vendor backends and hybrid on stand-ins, without Slurm, so that the sanitizers see them.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
export ICCL_NET=lo

# suite 'VENDOR...' OPTION...: a rank for each word.
suite() {
    echo "$*"
    local vendors pid pids=() status=0
    read -ra vendors <<<"$1"
    # Below the ports that the kernel hands out.
    export MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + RANDOM % 10000)) WORLD_SIZE=${#vendors[@]}
    for rank in "${!vendors[@]}"; do
        (
            use_standin "${vendors[rank]}" 4
            RANK=$rank exec tests/conformance/conformance --vendor-arithmetic "${@:2}"
        ) &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || status=1
    done
    return "$status"
}

(use_standin nvidia 3 && tests/ccl/streams.test)
ICCL_BACKEND=nccl suite 'nvidia nvidia nvidia' --quick --memory mixed
ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory mixed --seed 2
# Without --quick, calls between two ranks have enough slices to reuse the pipeline's buffers.
ICCL_BACKEND=hybrid suite 'moore metax' --memory device sizes

export ICCL_COMPRESS_WHEN=everywhere
ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory device bounded
ICCL_BACKEND=native suite 'nvidia nvidia nvidia' --quick --memory device bounded
