# What the scripts of this folder share that run on stand-ins.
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
