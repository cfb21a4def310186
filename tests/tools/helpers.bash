# Shared by the tests of iccl-bench and the examples.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and bats sets output and stderr
bats_require_minimum_version 1.5.0

BUILD=$(realpath "${ICCL_BUILD:?set ICCL_BUILD to the build folder}")
SOURCE=$(realpath "$BATS_TEST_DIRNAME/../..")
BENCH=$BUILD/bin/iccl-bench
COLLECTIVES=(all_reduce all_gather reduce_scatter all_to_all broadcast reduce gather scatter sendrecv)
EXAMPLES=("${COLLECTIVES[@]/sendrecv/send_recv}" overlap survive)

# A sanitizer's runtime need not come before the preloaded library, and MPI's leaks are not ours.
export ASAN_OPTIONS=verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
no_leak_check() {
    ASAN_OPTIONS+=:detect_leaks=0
}

stay_on_loopback() {
    export ICCL_NET=lo ICCL_TIMEOUT=30 UCX_NET_DEVICES=lo HYDRA_IFACE=lo OMPI_MCA_btl=self,vader \
        OMPI_MCA_oob_tcp_if_include=lo OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
}

# ranks N COMMAND...: under Open MPI's launcher, which brings PMIx.
ranks() {
    timeout -k 5 120 "$(command -v mpirun.openmpi || echo mpirun)" --oversubscribe \
        --mca odls_base_sigkill_timeout 0 -n "$@" </dev/null
}

# here N COMMAND...: the same without MPI, which starts sooner.
here() {
    timeout -k 5 120 "$BUILD/bin/icclrun" --launcher none -n "$@" </dev/null
}

# damage HOW RANK: sets DAMAGED, a command prefix. See damage.c.
damage() {
    local library=$BUILD/tests/tools/.libs/damage.so
    [[ -f $library ]] || { echo "$library is missing: run make check" && return 1; }
    DAMAGED=(env "LD_PRELOAD=$library" "DAMAGE=$1" "DAMAGE_RANK=$2")
}

# holds FILTER: the output of the last `run` is JSON for which the jq filter is true.
holds() {
    [[ $(jq "$1" <<<"$output") == true ]] || { echo "not true of: $output" && return 1; }
}

# refuses TEXT ARGS...: iccl-bench prints no result, and exits with status 2 and that message.
refuses() {
    run -2 --separate-stderr "$BENCH" "${@:2}"
    [[ -z $output && $stderr == *"$1"* ]] || { echo "wanted '$1' in: $stderr" && return 1; }
}
