#!/bin/bash
# The vendor backends and hybrid on stand-ins, without Slurm, so that the sanitizers see them.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
# shellcheck source=tests/ccl/ranks.bash
source "$(dirname "$0")/ranks.bash"
export ICCL_NET=lo

become() { use_standin "$1" 4; }

suite() { # 'VENDOR...' OPTION...
    echo "$*"
    ranks "$1" tests/conformance/conformance --vendor-arithmetic "${@:2}"
}

(use_standin nvidia 3 && tests/ccl/streams.test)
ICCL_BACKEND=nccl suite 'nvidia nvidia nvidia' --quick --memory mixed
ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory mixed --seed 2
# These have a group whose launch on one communicator must wait for an earlier request on another.
for seed in 30 50; do
    [[ -z ${SANITIZED:-} ]] || break
    ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory mixed --seed $seed random_program
done
# Without --quick, calls between two ranks have enough slices to reuse the pipeline's buffers.
ICCL_BACKEND=hybrid suite 'moore metax' --memory device sizes

export ICCL_COMPRESS_WHEN=everywhere
ICCL_BACKEND=hybrid suite 'amd cpu amd cambricon cpu' --quick --memory device bounded
ICCL_BACKEND=native suite 'nvidia nvidia nvidia' --quick --memory device bounded
ICCL_COMPRESS=abs:0.5 ICCL_BACKEND=hybrid suite 'amd cpu amd' --memory device launched_codec
ICCL_COMPRESS=abs:0.5 ICCL_BACKEND=native suite 'nvidia nvidia' --memory device launched_codec

echo "For a survivor, a library's error beside a death is RemoteError; alone it keeps its code"
fails_in_split() { ICCL_SURVIVE=yes ICCL_BACKEND=nccl ranks 'nvidia nvidia' tests/ccl/rank split "$@" || :; }
fails_in_split join crash | grep '^6 .*rank 1 on .* has exited or died'
fails_in_split join none | grep '^1 .*out of device memory'

echo "No rank selects a GPU but its own"
export STANDIN_REPORT
STANDIN_REPORT=$(mktemp)
trap 'rm -f "$STANDIN_REPORT"' EXIT
STANDIN_SERIAL=1 ranks 'nvidia nvidia' tests/ccl/overhead 64 3 | grep 'Plain NCCL'
ranks 'nvidia nvidia nvidia' tests/ccl/rank absent 2 100ms
[[ $(grep -c 'contexts=1$' "$STANDIN_REPORT") == 5 ]]
