#!/bin/bash
# The source of the GPU's kernels, on the stand-in.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
need_kernels
use_standin nvidia
rounds=5
[[ -z ${SANITIZED:-} ]] || rounds=1
tests/devices/kernels $rounds
[[ $(tests/devices/kernel_speed 3000 | grep -cE '( [0-9.e-]+ \|){6}$') == 8 ]]
