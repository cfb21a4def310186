#!/bin/bash
# The suite on the native backend, with every vendor's stand-in.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
export ICCL_BACKEND=native STANDIN_REPORT
STANDIN_REPORT=$(mktemp)
trap 'rm -f "$STANDIN_REPORT"' EXIT

# The counters show that the suite did not pass on host memory alone.
suite() { # VENDOR OPTION...
    echo "$*"
    use_standin "$1" 2
    : >"$STANDIN_REPORT"
    tests/conformance/conformance --quick "${@:2}"
    grep "^vendor=$1 to_device=[1-9].* to_host=[1-9]" "$STANDIN_REPORT"
}

for vendor in "${STANDIN_VENDORS[@]}"; do
    suite "$vendor" --processes 2 --memory device
    suite "$vendor" --threads 3 --memory mixed --seed 2 roots sizes send_order group_mixed
done
suite nvidia --processes 3 --memory mixed --seed 3

echo "Two vendors and a CPU rank; only without --quick are calls large enough to be cut"
export WORLD_SIZE=3 MASTER_ADDR=localhost MASTER_PORT=$((20000 + $$ % 10000))
ranks=()
for vendor in cambricon cpu amd; do
    use_standin "$vendor"
    RANK=${#ranks[@]} ICCL_DEVICE=$vendor tests/conformance/conformance --memory device \
        sizes group_all_to_all group_mixed &
    ranks+=($!)
done
for rank in "${ranks[@]}"; do
    wait "$rank"
done
