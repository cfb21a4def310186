#!/bin/bash
# The suite on the native backend, with every vendor's stand-in.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
# shellcheck source=tests/ccl/ranks.bash
source "$(dirname "$0")/../ccl/ranks.bash"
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

[[ -z ${SANITIZED:-} ]] || STANDIN_VENDORS=(hygon)
for vendor in "${STANDIN_VENDORS[@]}"; do
    suite "$vendor" --processes 2 --memory device roots sizes send_order group_mixed split
done
suite cambricon --threads 2 --memory device --seed 2
suite nvidia --processes 3 --memory mixed --seed 3

echo "Two vendors and a CPU rank; only without --quick are calls large enough to be cut"
become() { use_standin "$1" && export ICCL_DEVICE=$1; }
ranks 'cambricon cpu amd' tests/conformance/conformance --memory device \
    sizes group_all_to_all group_mixed
