# For a shell test that runs the cases of this folder on stand-ins, and ends with `exit "$status"`.
# CASES may name another build of the program.
# shellcheck disable=SC2034 # for the tests that source this
# shellcheck source=tests/standins/standins.bash
source "$(dirname "${BASH_SOURCE[0]}")/../standins/standins.bash"
# shellcheck source=tests/ccl/ranks.bash
source "$(dirname "${BASH_SOURCE[0]}")/../ccl/ranks.bash"

become() { # VENDOR[@NODE]; our kernels have no code for the GPUs of the node `old`
    use_standin "${1%@*}" 4
    [[ $1 != *@* ]] || export SLURMD_NODENAME=${1#*@}
    [[ $1 != *@old ]] || export STANDIN_NO_CODE=1
}

log=$(mktemp) report=$(mktemp) status=0
trap 'rm -f "$log" "$report"' EXIT

cases() { # BACKEND 'VENDOR...' CASE...
    local name start
    for name in "${@:3}"; do
        start=$SECONDS
        if ICCL_BACKEND=$1 ranks "$2" timeout -s KILL "${LIMIT:-60}" "${CASES:-tests/gpu/cases}" \
            "$name" &>"$log"; then
            echo "passed in $((SECONDS - start)) s: $name on $1 with $2 ${ICCL_COMPRESS-}"
        else
            status=1
            echo "failed in $((SECONDS - start)) s: $name on $1 with $2 ${ICCL_COMPRESS-}"
            tail -n 12 "$log"
        fi
    done
}
