# What `run` checks. Each function runs in a process of its own, and goes on after a job has failed.
# shellcheck disable=SC2034,SC2154 # `run` reads the tables, and sets here, gpus, library and scratch

# NAME SECONDS WHAT. No check gets more than is left of the whole run's time.
CHECKS=(
    "nccl 120 The conformance suite on the vendor's library, and communicators made at first need"
    "abort 90 Time-outs, aborts and calls that differ"
    "graph 60 Capture, replay, refusals, and a replay's time-out"
    "memory 40 Managed memory, and the driver's virtual memory (VMM)"
    "static 40 A program with a static cudart"
    "native 120 Staging: the conformance suite, and calls that do not block the host"
    "hybrid 90 The same with a CPU rank between two GPU ranks"
    "codec 150 Our kernels against the CPU and under compute-sanitizer, in collectives, and beside a copy"
    "pytorch 200 Collectives, a graph and DDP on PyTorch's device tensors"
    "intercept 120 Unmodified NCCL programs, compressed and in rank order: in C, and on PyTorch's nccl backend"
    "overhead 90 Our time over that of the vendor's library called directly"
    "cores 240 The grid on all cores, beside Open MPI"
)
# These print a table for the result file.
MEASUREMENTS=" codec intercept overhead cores "

# NCCL refuses two ranks on one GPU, unless it takes them for different hosts.
# shellcheck disable=SC2031 # ranks has set these
become() {
    [[ $1 == gpu ]] || export ICCL_DEVICE=cpu
    ((gpus >= WORLD_SIZE)) || export NCCL_HOSTID=host$RANK
}

# Adds what the command has printed to the log, and its end to the failures if it fails.
logged() {
    local result=0
    echo "+ $*" >&2
    "$@" 2>&1 | tee "$scratch/job" >&2 || result=$?
    ((result == 0)) || { echo "+ $*" && tail -n 25 "$scratch/job"; } >>"$scratch/failures"
}

on() { ICCL_BACKEND=$1 ranks "${@:2}"; } # BACKEND 'gpu|cpu...' COMMAND...
job() { logged on "$@"; }

cases() { # BACKEND 'gpu|cpu...' CASE...
    local name
    for name in "${@:3}"; do job "$1" "$2" "${program:-cases}" "$name"; done
}

suite=(conformance --vendor-arithmetic --memory device --quick)

check_nccl() {
    job "$library" gpu "${suite[@]}"
    job "$library" 'gpu gpu' "${suite[@]}"
    cases "$library" 'gpu gpu' never_blocks per_thread_stream free_behind_call run_far_ahead
    cases "$library" 'gpu gpu gpu' many_splits message_first
}

check_abort() {
    cases "$library" 'gpu gpu' {time_out,abort}_{recv,sum,full} mismatch_{op,barrier}
    cases native 'gpu gpu' abort_sum
}

check_graph() {
    cases "$library" 'gpu gpu' graph_{replay,refusal,time_out,busy} capture_first
    cases native 'gpu gpu' graph_staged
}

check_memory() {
    cases "$library" 'gpu gpu' {managed,virtual}_memory
    cases native 'gpu gpu' {managed,virtual}_memory
}

check_static() {
    local program=$scratch/static
    "${CC:-cc}" -O1 -DSTATIC_CUDART -I"$here"/source{,/include} "$here"/source/tests/gpu/*.c \
        "$here/lib/libinfiniccl.so.0" -L"${CUDA_HOME:-/usr/local/cuda}"/lib{64,} -lcudart_static \
        -lstdc++ -ldl -lrt -pthread -o "$program"
    cases "$library" 'gpu gpu' never_blocks graph_replay
    cases native 'gpu gpu' never_blocks
}

check_native() {
    logged env ICCL_BACKEND=native staging
    logged env ICCL_BACKEND=native conformance --threads 2 --memory device --quick
    logged env ICCL_BACKEND=native conformance --processes 3 --memory mixed --quick
    cases native 'gpu gpu' never_blocks free_behind_{call,request} call_after_request run_far_ahead
}

check_hybrid() {
    job hybrid 'gpu cpu gpu' "${suite[@]}"
    cases hybrid 'gpu cpu gpu' never_blocks free_behind_call time_out_sum
}

# Without compute-sanitizer it has not passed, unless the stand-in is all that runs.
check_codec() {
    local tool sanitizer=${CUDA_HOME:-/usr/local/cuda}/bin/compute-sanitizer rounds=10 elements=()
    [[ -z ${STANDIN_DEVICES-} ]] || rounds=2 elements=(20000)
    logged kernels $rounds
    kernel_speed "${elements[@]}"
    cases "$library" 'gpu gpu' {graph,long}_ordered
    ICCL_COMPRESS_WHEN=everywhere job "$library" 'gpu gpu' "${suite[@]}" bounded quantised
    ICCL_COMPRESS_WHEN=everywhere job hybrid 'gpu cpu gpu' "${suite[@]}" bounded quantised
    ICCL_COMPRESS_WHEN=everywhere ICCL_COMPRESS=int8 cases "$library" 'gpu gpu' never_blocks long_sum
    if [[ ${STANDIN_DEVICES-} ]]; then
        printf '\nThose speeds are of the stand-in on a CPU, and compute-sanitizer was left out.\n'
        return
    fi
    for tool in memcheck synccheck racecheck; do
        logged "$(command -v compute-sanitizer || echo "$sanitizer")" --tool $tool --error-exitcode 1 kernels 1
    done
}

check_pytorch() {
    export PYTHONPATH=$here/python${PYTHONPATH:+:$PYTHONPATH} XDG_CACHE_HOME=$scratch
    job "$library" 'gpu gpu' python3 "$here/python/training.py"
    job native 'gpu gpu' python3 "$here/python/training.py"
}

# The C program has a static cudart, and PyTorch a shared one.
check_intercept() {
    local nccl program=$scratch/intercepted
    local preloaded=(env LD_PRELOAD=intercept_nccl.so)
    nccl=$(ICCL_LOG=info ICCL_BACKEND=$library command cases one_sum 2>&1 | sed -n 's/.* uses .* from //p')
    # shellcheck source=tests/intercept/nccl/build.bash
    source "$here/source/tests/intercept/nccl/build.bash"
    build_nccl_program "$program" cuda "$nccl" "-Wl,-rpath,${nccl%/*}" \
        -L"${CUDA_HOME:-/usr/local/cuda}"/lib{64,} -lcudart_static -lstdc++ -ldl -lrt
    intercepted() { # 'gpu...' COMMAND...
        cd "$(mktemp -d -p "$scratch")" && job "$library" "$1" "${preloaded[@]}" "${@:2}"
    }
    intercepted 'gpu gpu gpu' ICCL_DETERMINISTIC=yes SUMS=ordered "$program" sums small_sum split
    preloaded+=(ICCL_COMPRESS=abs:1e-3 ICCL_COMPRESS_WHEN=everywhere SUMS=1e-3)
    intercepted 'gpu gpu' "$program" sums mixed_group non_blocking two_in_groups graph_first
    intercepted 'gpu gpu' "$program" abort_sum abort_first no_destroy
    if [[ ${STANDIN_DEVICES-} ]]; then
        echo "Only the C program ran. PyTorch's nccl backend was left out, as it needs NVIDIA's own runtime."
    else
        intercepted 'gpu gpu' python3 "$here/python/intercepted.py" nccl 1e-3
        grep '^The largest error' "$scratch/job"
    fi
}

# With one rank NCCL only copies, so a lone GPU gets two, and only their host's time tells.
check_overhead() {
    local all sizes=(67108864 21)
    all=$(printf 'gpu %.0s' $(seq $((gpus > 1 ? gpus : 2))))
    ((gpus > 1)) || sizes=(0 5)
    [[ -z ${STANDIN_DEVICES-} ]] || sizes=(16384 3)
    ((gpus > 1)) || printf 'Two ranks take turns on one GPU, so only the host time tells.\n\n'
    on "$library" "$all" overhead "${sizes[@]}"
    printf '\nWith NCCL_COMM_BLOCKING=1:\n\n'
    NCCL_COMM_BLOCKING=1 on "$library" "$all" overhead "${sizes[@]}"
    ((gpus == 1)) || return 0
    printf '\nOne rank, for which NCCL only copies:\n\n'
    [[ ${STANDIN_DEVICES-} ]] || sizes=(67108864 21)
    on "$library" gpu overhead "${sizes[@]}"
}

check_cores() {
    local mpi=$here/mpi
    export ICCL_DEVICE=cpu OPAL_PREFIX=$mpi OPAL_PKGDATADIR=$mpi/share/openmpi \
        OMPI_MCA_mca_base_component_path=$mpi/lib/openmpi OMPI_MCA_plm=isolated \
        OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
    echo '```'
    iccl-bench compare -n "$(cores)" --mpi "ompi:$mpi"
    echo '```'
}
