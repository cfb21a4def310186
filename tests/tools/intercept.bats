#!/usr/bin/env bats
# Interception on one node, under each MPI's own launcher. tests/slurm/intercept.bats has the rest.
# shellcheck disable=SC2154 # bats sets output and stderr
# shellcheck disable=SC2030,SC2031 # a test and its helpers share $output
load helpers
load ../standins/standins

MPI_LIBRARY=$BUILD/.libs/intercept_mpi.so
NCCL_LIBRARY=$BUILD/.libs/intercept_nccl.so
PROGRAM=$BUILD/tests/intercept/program
FILES=$SOURCE/tests/intercept

setup() {
    stay_on_loopback
    no_leak_check
    cd "$BATS_TEST_TMPDIR" || return
}

# intercepted ompi|mpich N [NAME=VALUE...] COMMAND...
intercepted() {
    if [[ $1 == ompi ]]; then
        ranks "$2" env "LD_PRELOAD=$MPI_LIBRARY" "${@:3}"
    else
        timeout -k 5 120 mpiexec.mpich -n "$2" env "LD_PRELOAD=$MPI_LIBRARY" "${@:3}" </dev/null
    fi
}

# passes MPI N SCENARIO...
passes() {
    run -0 --separate-stderr intercepted "$1" "$2" "${PROGRAM}_$1" "${@:3}"
    diff <(printf '%s: ok\n' "${@:3}") - <<<"$output"
}

# traced FOLDER 'NAME BYTES'...: rank 0's trace has each of these.
traced() {
    local wanted slices
    "$BUILD/bin/iccl-report" "$1" >/dev/null
    slices=$(jq -r '.traceEvents[] | select(.ph == "X" and .pid == 1) | "\(.name) \(.args.bytes)"' \
        "$1/trace.perfetto.json")
    for wanted in "${@:2}"; do
        grep -qxF "$wanted" <<<"$slices" || { echo "no '$wanted' in: $slices" && return 1; }
    done
}

SEMANTICS=(routed values subsets constructors passed_on bottom progress background freed_early any_order
    ahead errors threads many)

@test "Open MPI's semantics hold" {
    passes ompi 3 "${SEMANTICS[@]}"
    [[ $stderr == *"the calls do not match"* ]]
}

# Two ranks, since MPICH never gives up a CPU while it waits.
@test "MPICH's semantics hold" {
    passes mpich 2 "${SEMANTICS[@]}"
}

# report FOLDER: what it says of MPI's collectives, with single spaces.
report() { "$BUILD/bin/iccl-report" "$1" | sed -n '/^MPI collectives/,/^Wrote/{/^Wrote/!p}' | tr -s ' '; }

@test "every form of every collective is taken, and the rest is counted with its reason" {
    for mpi in ompi mpich; do
        ICCL_PROFILE=$mpi ICCL_MISMATCH=wait SEED=2 passes "$mpi" 2 values
        [[ $(report "$mpi") == "MPI collectives: libinfiniccl ran 960 of 960 (100.0%)" ]]
    done
    ICCL_PROFILE=rest passes ompi 2 passed_on
    diff <(report rest | sort) - <<'END'
 2 intercommunicator MPI_Allreduce
 2 neighbourhood collective MPI_Neighbor_allgather
 Calls Left to MPI because Function
MPI collectives: libinfiniccl ran 0 of 4 (0.0%)
END
}

@test "MPI 4's functions reach an MPI that lacks them" {
    ICCL_BACKEND=ompi passes ompi 3 narrowed
}

@test "with --iccl-mismatch=wait a root waits for the others" {
    ICCL_MISMATCH=wait ICCL_TIMEOUT=500ms run ! intercepted ompi 2 "${PROGRAM}_ompi" ahead
    [[ $output == *"Broadcast #"*"timed out"*"rank 1"*"has not entered it"* ]]
}

@test "a lossy codec touches only sums unless asked, and never an input" {
    export ICCL_COMPRESS=rel:1e-3 ICCL_COMPRESS_WHEN=everywhere
    run -0 intercepted ompi 3 "${PROGRAM}_ompi" exact
    [[ $output == "exact: ok" ]]
    run -0 intercepted ompi 3 "${PROGRAM}_ompi" read_only
    [[ $output == *"broadcast error 0.000000000"* ]]
    [[ $(grep -c "results are approximate from AllReduce" <<<"$output") == 1 ]]
    ICCL_COMPRESS_CALLS=all run -0 intercepted ompi 3 "${PROGRAM}_ompi" read_only
    awk '$2 == "error" && $3 > 1e-5 && $3 <= 2e-3 { good = 1 } END { exit !good }' <<<"$output"
}

@test "iccl-bench times the grid through the interception, and only if that is there" {
    grid=("$BUILD/bin/iccl-bench" grid --mpi ompi --intercepted --sizes 64 --batches 1 --json)
    run -0 --separate-stderr intercepted ompi 2 "${grid[@]}"
    jq -e '.runs[0] | .library == "InfiniCCL through MPI" and (.cells | length) == 5' <<<"$output"
    run ! ranks 2 "${grid[@]}"
    [[ $output == *"--intercepted needs srun's --iccl-intercept=mpi"* ]]
}

@test "collectives run until the end of MPI_Finalize's callbacks" {
    for mpi in ompi mpich; do
        run -0 intercepted "$mpi" 2 "${PROGRAM}_$mpi" farewell
        [[ $output == "in MPI_Finalize: 2" ]]
    done
}

@test "calls are traced, with ours inside" {
    ICCL_PROFILE=profile passes ompi 2 progress
    traced profile "MPI_Init_thread 0" "MPI_Irecv 4194304" "MPI_Wait 0" \
        "MPI_Allreduce 4" "AllReduce 4" "MPI_Finalize 0"
}

@test "the program's own MPI as the backend only traces, and the other is refused" {
    ICCL_BACKEND=ompi ICCL_PROFILE=profile passes ompi 2 unrouted
    traced profile "MPI_Allreduce 16" "left to MPI: --iccl-backend names the program's MPI 0"
    run ! intercepted mpich 1 ICCL_BACKEND=ompi "${PROGRAM}_mpich"
    [[ $output == *"the program uses MPICH, so it cannot have --iccl-backend=ompi"* ]]
}

# shellcheck disable=SC2016 # for the rank's shell
@test "a rank that is not intercepted is an error, not a hang" {
    ICCL_TIMEOUT=300ms run ! intercepted ompi 2 \
        sh -c '[ "$PMIX_RANK" = 0 ] || unset LD_PRELOAD; exec "$0" routed' "${PROGRAM}_ompi"
    [[ $output == *"some ranks are not intercepted"* ]]
}

@test "device memory is complete when the call returns" {
    use_standin nvidia
    CUDART=$CUDA_HOME/lib64/libcudart.so.13 passes ompi 2 device
}

@test "Fortran's mpi and mpi_f08 modules are served, with both MPIs" {
    for way in ompi:openmpi:F90 ompi:openmpi:F08 mpich:mpich:F90 mpich:mpich:F08; do
        IFS=: read -r mpi compiler module <<<"$way"
        "mpifort.$compiler" "-D$module" "$FILES/fortran.F90"
        run -0 intercepted "$mpi" 2 "ICCL_PROFILE=$way" ./a.out
        [[ $output == "3 10 0 1" ]]
        traced "$way" "MPI_Allreduce 8" "AllReduce 8" "MPI_Ibcast 4"
        # Open MPI 5's bindings would write into our request for the Igatherv.
        taken=6
        [[ $mpi == mpich || $(pkg-config --modversion ompi-c) == 4.* ]] || taken=4
        [[ $(report "$way") == *"ran $taken of 6 "* ]]
    done
}

@test "an MPI that is loaded late and locally is found" {
    cc -shared -fPIC -I"$SOURCE" -o late.so "$FILES"/{communicators,compare,define,forms,lossy,main,requests}.c -lm \
        -I"$(pkg-config --variable=includedir mpich)" -lmpich
    run -0 intercepted mpich 2 /usr/bin/python3 -c 'import ctypes
ctypes.CDLL("./late.so").main(2, (ctypes.c_char_p * 3)(b"late", b"routed"))'
    [[ $output == "routed: ok" ]]
}

@test "icclrun preloads too, and the user's PMPI tool still works" {
    mpicc.mpich -shared -fPIC -o tool.so "$FILES/tool.c"
    run -0 intercepted mpich 2 "LD_PRELOAD=$PWD/tool.so" ICCL_INTERCEPT=mpi \
        "$BUILD/bin/icclrun" --task -- "${PROGRAM}_mpich" routed
    diff <(sort -u <<<"$output") <(printf '%s\n' "routed: ok" "the tool sees MPI_"{Finalize,Init_thread})
}

@test "a process without MPI or NCCL loads nothing more, and says nothing" {
    mapped() { awk '$6 ~ /\.so/ { print $6 }' | sort -u; }
    run -0 env "LD_PRELOAD=$MPI_LIBRARY:$NCCL_LIBRARY" ICCL_PROFILE=profile sh -c 'cat /proc/self/maps'
    diff <(mapped <<<"$output") <({ mapped < <(cat /proc/self/maps) && printf '%s\n' "$MPI_LIBRARY" "$NCCL_LIBRARY"; } | sort)
    [[ ! -e profile && $output != *iccl:* ]]
    run -0 env "LD_PRELOAD=$MPI_LIBRARY" python3 -c 'import ctypes; print(ctypes.CDLL(None).MPI_Init(0, 0))'
    [[ $output == *"calls MPI_Init, but has loaded no MPI that has it"*1 ]]
}

# build_nccl VENDOR PREFIX OPTION...
build_nccl() {
    local libraries=("$(standin_root "$1")"/lib*/*.so.*)
    use_standin "$1"
    cc "${@:3}" "-DMALLOC=$2Malloc" "-DMEMCPY=$2MemcpyAsync" "-DSYNCHRONIZE=$2StreamSynchronize" \
        "$FILES/nccl.c" "${libraries[@]}" "-Wl,-rpath,${libraries[0]%/*}"
}

traces_nccl() {
    run -0 env "LD_PRELOAD=$NCCL_LIBRARY" ICCL_PROFILE=profile "$@"
    [[ $output == "3.5 2.5 3.5" ]]
    traced profile "ncclCommInitRank 0" "ncclAllReduce 24" "ncclReduce 8" "ncclGroupEnd 0"
}

@test "a program that links NCCL is traced" {
    build_nccl nvidia cuda
    traces_nccl ./a.out
}

@test "RCCL is traced where Python has loaded it" {
    build_nccl amd hip -shared -fPIC
    traces_nccl /usr/bin/python3 -c 'import ctypes; exit(ctypes.CDLL("./a.out").main())'
}

# bats test_tags=nvidia
@test "the real NCCL has our symbols, and answers through them" {
    real=${CUDA_HOME:-/usr/local/cuda}/lib
    real=$(find "$real/" "${real}64/" -name libnccl.so.2 -print -quit 2>/dev/null) || true
    [[ $real ]] || skip "needs NVIDIA's NCCL, which comes with its hardware"
    symbols() { nm -D --defined-only "$1" | awk '$3 ~ /^nccl/ { print $3 }' | sort; }
    # Those of RCCL alone, and those that are new from 2.27 on.
    run -1 grep -vxE 'nccl(AllToAllv?|AlltoAll|Gather|Scatter|Comm(Shrink|Revoke)|[^C].*Config)' \
        <(comm -23 <(symbols "$NCCL_LIBRARY") <(symbols "$real"))
    run -0 env "LD_PRELOAD=$NCCL_LIBRARY" ICCL_PROFILE=profile python3 -c 'import ctypes, sys
ctypes.CDLL(sys.argv[1])
ours = ctypes.CDLL(None)
print(ours.ncclGroupStart(), ours.ncclGroupEnd(), ours.ncclAllReduce(0, 0, 5, 7, 0, None, None))' "$real"
    [[ $output == "0 0 4" ]]
    traced profile "ncclGroupStart 0" "ncclAllReduce 20"
    run -0 env "LD_PRELOAD=$NCCL_LIBRARY" ICCL_COMPRESS=int8 python3 -c 'import ctypes, sys
ctypes.CDLL(sys.argv[1])
ours = ctypes.CDLL(None)
ours.ncclGetLastError.restype = ctypes.c_char_p
print(ours.ncclGroupStart(), ours.ncclAllReduce(0, 0, 5, 7, 0, None, None), ours.ncclGroupEnd(),
      ours.ncclCommDestroy(None), ours.ncclGetLastError(None))' "$real"
    [[ $output == "0 4 4 0 "*"comm argument is NULL"* ]]
}
