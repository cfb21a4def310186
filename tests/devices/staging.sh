#!/bin/bash
# Staging on one runtime of each shape. Sanitized builds stop after the first.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"

for vendor in moore cambricon; do
    use_standin "$vendor" 2
    ICCL_BACKEND=native tests/devices/staging
    [[ -z ${SANITIZED:-} ]] || break
done
