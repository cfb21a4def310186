#!/bin/bash
# The vendor backends, and staged compression, on stand-ins, without Slurm, so that the sanitizers see them.
set -euo pipefail
# shellcheck source=tests/ccl/standins.bash
source "$(dirname "$0")/standins.bash"

(use_standin nvidia 3 && tests/ccl/streams.test)
ICCL_BACKEND=nccl suite 'nvidia nvidia nvidia' --quick --memory mixed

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
