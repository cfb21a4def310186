#!/usr/bin/env bats
# An NCCL program's calls through libinfiniccl, on stand-ins. intercept.bats has the tracing.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets output and stderr, and `ranks` sets RANK
load helpers
load ../standins/standins
load ../ccl/ranks
load ../intercept/nccl/build

SHIM=$BUILD/.libs/intercept_nccl.so
CALLS=(sums moves mixed_group stream_order configured simulated_group pinned_memory)
COMMUNICATORS=(non_blocking scalable split two_in_groups no_destroy)
ONE_PROCESS=(init_all init_in_group threads)

setup_file() {
    build_on_standin "$BATS_FILE_TMPDIR/program" nvidia
}

setup() {
    stay_on_loopback
    no_leak_check
    use_standin nvidia 4
    PROGRAM=("$BATS_FILE_TMPDIR/program")
    cd "$BATS_TEST_TMPDIR" || return
}

# A rank's word is -, or an assignment for it.
become() {
    export PRELOAD=$SHIM
    [[ $1 == - ]] || export "${1?}"
}

# job 'WORD...' SCENARIO...
job() {
    rm -f meeting.*
    # shellcheck disable=SC2016 # for the rank's shell
    ranks "$1" timeout -s KILL "${LIMIT:-60}" sh -c 'LD_PRELOAD=$PRELOAD exec "$@"' sh "${PROGRAM[@]}" "${@:2}"
}

passes() {
    run -0 --separate-stderr job "$@"
    diff <(printf '%s: ok\n' "${@:2}") - <<<"$output"
}

# says COUNT TEXT: so many lines of the last job's messages have it.
says() {
    [[ $(grep -cF -- "$2" <<<"$stderr") == "$1" ]] || { echo "wanted $1 '$2' in: $stderr" && return 1; }
}

with_kernels() { has_kernels || skip "the GPU's kernels need nvcc, which comes with NVIDIA's hardware"; }
compress() { export ICCL_COMPRESS=abs:1e-3 ICCL_COMPRESS_WHEN=everywhere SUMS=1e-3; }
# counted NAME FILE: that counter of the stand-in, over all processes.
counted() { grep -o " $1=[0-9]*" "$2" | awk -F= '{ sum += $2 } END { print sum }'; }

@test "without a codec, deterministic mode or another backend, NCCL runs everything" {
    STANDIN_REPORT=report ICCL_BACKEND=nccl passes '- - -' sums
    [[ -z $stderr && $(counted communicators report) == 3 ]]
    SUMS=ordered run ! job '- - -' sums
    SUMS=1e-3 run ! job '- - -' sums
}

@test "a codec applies within its bound, with the same bits on all ranks, and NCCL sends less" {
    with_kernels
    STANDIN_REPORT=plain passes '- - -' sums
    export ICCL_COMPRESS=abs:1e-3 ICCL_COMPRESS_WHEN=always SUMS=1e-3
    STANDIN_REPORT=compressed passes 'SLURMD_NODENAME=a SLURMD_NODENAME=b SLURMD_NODENAME=c' sums
    says 1 "results are approximate from AllReduce #1 on"
    (($(counted sent compressed) > 0 && 2 * $(counted sent compressed) < $(counted sent plain)))
}

@test "a codec applies to all kinds of communicator and group" {
    with_kernels
    compress
    passes '- - -' "${CALLS[@]}" "${COMMUNICATORS[@]}"
    says 1 "--iccl-compress=abs:0.001 does not apply to ncclAllReduce with an op from ncclRedOpCreatePreMulSum"
    says 0 "iccl: error"
    passes - "${ONE_PROCESS[@]}"
}

@test "deterministic mode sums in rank order" {
    export ICCL_DETERMINISTIC=yes SUMS=ordered
    passes '- - -' small_sum "${CALLS[@]}" "${COMMUNICATORS[@]}"
    passes - "${ONE_PROCESS[@]}"
    STANDIN_CCL_VERSION=22105 passes '- - -' non_blocking mixed_group
}

@test "another backend takes all collectives, and they are traced inside NCCL's" {
    compress
    export ICCL_BACKEND=native
    passes '- - -' "${CALLS[@]}" "${COMMUNICATORS[@]}"
    passes - "${ONE_PROCESS[@]}"
    ICCL_PROFILE=profile passes '- -' moves
    "$BUILD/bin/iccl-report" profile >/dev/null
    run -0 jq -r '[.traceEvents[] | select(.ph == "X" or .ph == "b") | .name] | unique[]' profile/trace.perfetto.json
    for name in {nccl,}{Broadcast,Scatter,Gather,AllGather} ncclAlltoAll AllToAll ncclBcast; do
        grep -x "$name" <<<"$output"
    done
}

@test "RCCL is routed too" {
    build_on_standin program amd
    use_standin amd 4
    PROGRAM=(./program)
    ICCL_DETERMINISTIC=yes SUMS=ordered passes '- - -' sums mixed_group
    compress
    ICCL_BACKEND=native passes '- -' sums graph
}

@test "a user who gets no codec is told why" {
    export ICCL_COMPRESS=rel:1e-3
    STANDIN_REPORT=report passes '- -' sums configured
    says 1 "does not apply to a communicator within one node"
    (($(counted communicators report) == 4))
    passes 'SLURMD_NODENAME=a SLURMD_NODENAME=b' small_sum moves
    says 1 "does not apply to any call that this process has made of NCCL: it takes only floating-point Sum and Avg from 64 KiB"
    run -0 --separate-stderr env "LD_PRELOAD=$SHIM" python3 -c 'import ctypes as c, sys
nccl, comm, child = c.CDLL(sys.argv[1]), c.c_void_p(), c.c_void_p()
exit(nccl.ncclCommInitAll(c.byref(comm), 1, None) or nccl.ncclCommSplit(comm, 0, 0, c.byref(child), None))' \
        "$CUDA_HOME/lib64/libnccl.so.2"
    says 1 "functions taken from a dlopen handle pass LD_PRELOAD by"
}

@test "a captured call that we cannot run goes to NCCL, unless its order is promised" {
    export ICCL_BACKEND=native
    ICCL_DETERMINISTIC=yes SUMS=ordered IN_GRAPH=refused passes '- - -' graph graph_first
    says 6 "NCCL would not reduce in rank order"
    compress
    passes '- -' graph graph
    says 1 "does not apply to some calls in graphs"
    says 0 "iccl: error"
    passes '- -' graph_first
    says 1 "first routed call cannot be captured"
}

@test "a sum is captured on the nccl backend, in rank order or uncompressed" {
    with_kernels
    ICCL_DETERMINISTIC=yes SUMS=ordered IN_GRAPH=routed passes '- - -' graph
    [[ -z $stderr ]]
    compress
    passes '- -' graph
    says 1 "does not apply to calls in a graph"
}

@test "a watchdog's abort, a revoke and a shrink end our calls too" {
    with_kernels
    compress
    passes '- - -' abort_sum abort_first shrink revoke_and_shrink
    ICCL_BACKEND=native passes '- - -' abort_sum shrink
}

@test "our time-out is NCCL's asynchronous error" {
    ICCL_DETERMINISTIC=yes SUMS=ordered ICCL_TIMEOUT=1s passes '- - -' time_out_sum time_out_first
    [[ $stderr == *"rank 2 on "*" has not entered it"*"some ranks have not made it or are not intercepted"* ]]
}

@test "where libinfiniccl does not load or start, all ranks do the same" {
    cp "$SHIM" alone.so
    export ICCL_COMPRESS=abs:1e-3 ICCL_COMPRESS_WHEN=everywhere
    faults=("PRELOAD=$PWD/alone.so" ICCL_LOG=loud STANDIN_CCL_COMMS=1)
    causes=("install this release of InfiniCCL" "'loud' is not a valid log" "Multicast memory")
    for index in "${!faults[@]}"; do
        passes "- ${faults[index]}" sums
        [[ $(grep "which NCCL keeps" <<<"$stderr") == *"${causes[index]}"* ]]
    done
    ICCL_BACKEND=native run -0 job '- ICCL_DEVICE=cpu' refused
    [[ $(grep -c '^[01]: [56] .* rank 1: it does not see the program' <<<"$output") == 2 ]]
    ICCL_DETERMINISTIC=yes run -0 job '- -' refused
    [[ $(grep -c '^[01]: [46] .*is lossy' <<<"$output") == 2 ]]
    ICCL_COMPRESS=abs:0 run -0 job - refused
    [[ $output == *"0: 4 iccl: ncclAllReduce on "*"ICCL_COMPRESS: "* ]]
}

@test "a program may also use MPI and libinfiniccl, with an NCCL that Python has loaded locally" {
    build_on_standin program.so nvidia -shared -fPIC
    compress
    has_kernels || export ICCL_BACKEND=native
    run -0 mpirun.openmpi --oversubscribe -n 2 env "LD_PRELOAD=$BUILD/.libs/intercept_mpi.so:$SHIM" \
        timeout 60 /usr/bin/python3 -c 'import ctypes, os
from mpi4py import MPI
world = MPI.COMM_WORLD
os.environ.update(RANK=str(world.rank), WORLD_SIZE="2")
assert world.allreduce(1) == 2
ctypes.CDLL("./program.so").main(2, (ctypes.c_char_p * 3)(b"late", b"sums"))
world.Barrier()' </dev/null
    [[ $output == *"sums: ok"* ]]
    PROGRAM=("$BUILD/tests/gpu/cases")
    ICCL_PROFILE=profile run -0 job '- -' one_sum
    "$BUILD/bin/iccl-report" profile >/dev/null
    grep -q '"AllReduce"' profile/trace.perfetto.json
    run -1 grep -c '"name": *"nccl[A-Z]' profile/trace.perfetto.json
}
