#!/usr/bin/env bats
# The ompi and mpich backends, and programs that use MPI themselves, under each MPI's own launcher.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

setup() {
    stay_on_loopback
    no_leak_check
    SUITE=$BUILD/tests/conformance/conformance
    PROGRAMS=$BUILD/tests/mpi
}

# under MPI N COMMAND...
under() {
    if [[ $1 == ompi ]]; then
        ranks "${@:2}"
    else
        timeout -k 5 120 "$(command -v mpiexec.mpich || echo mpiexec)" -launcher fork -n "${@:2}" </dev/null
    fi
}

# printed LINE...: the ranks printed these lines, among any that the launcher added.
printed() {
    for line; do
        grep -qxF "$line" <<<"$output" || { echo "no '$line' in: $output $stderr" && return 1; }
    done
}

said() {
    [[ $stderr == *"$1"* ]] || { echo "wanted '$1' in: $stderr" && return 1; }
}

@test "both backends conform, with messages among few ranks and with MPI's collectives among more" {
    ICCL_LOG=info ICCL_BACKEND=ompi run -0 --separate-stderr under ompi 5 "$SUITE" --quick
    said "through PMIx, on the ompi backend"
    ICCL_LOG=info ICCL_BACKEND=mpich run -0 --separate-stderr under mpich 2 "$SUITE" --quick
    said "through MPI, on the mpich backend"
}

@test "both backends conform on every vendor's device buffers" {
    export ICCL_BUILD=$BUILD STANDIN_REPORT=$BATS_TEST_TMPDIR/report
    load ../standins/standins
    for mpi in ompi mpich; do
        for vendor in "${STANDIN_VENDORS[@]}"; do
            use_standin "$vendor" 2
            : >"$STANDIN_REPORT"
            ICCL_BACKEND=$mpi run -0 under $mpi 2 "$SUITE" --quick --memory device roots sizes group_mixed
            grep "^vendor=$vendor to_device=[1-9].* to_host=[1-9]" "$STANDIN_REPORT"
        done
    done
}

@test "calls on device memory do not block the host on either backend" {
    load ../standins/standins
    use_standin nvidia 2
    for mpi in ompi mpich; do
        ICCL_BACKEND=$mpi run -0 under $mpi 2 "$BUILD/tests/gpu/cases" never_blocks
    done
}

@test "a program may initialise MPI before us, after us or not at all" {
    for mpi in ompi mpich; do
        for backend in native $mpi; do
            for way in app:mpi app:iccl old:iccl; do
                ICCL_BACKEND=$backend run -0 --separate-stderr under $mpi 2 \
                    "$PROGRAMS/${way%:*}_$mpi" "${way#*:}"
                printed "rank 0 0 sum 3 3" "rank 1 1 sum 3 3"
            done
        done
    done
}

@test "a Recv that is posted first holds up no later call, and requests end in the background" {
    ICCL_BACKEND=ompi run -0 --separate-stderr under ompi 5 "$PROGRAMS/requests_ompi"
    printed {0..4}": notified"
    load ../standins/standins
    use_standin nvidia 2
    ICCL_BACKEND=mpich run -0 --separate-stderr under mpich 2 "$PROGRAMS/requests_mpich"
    printed {0,1}": notified"
}

@test "under an MPI for one thread, requests end only in the program's own calls" {
    for mpi in ompi mpich; do
        ICCL_BACKEND=$mpi run -0 --separate-stderr under $mpi 2 "$PROGRAMS/requests_$mpi" single
        printed {0,1}": not supported"
        said "without MPI_THREAD_MULTIPLE"
    done
}

@test "a unique id joins the processes of an MPI job" {
    ICCL_LOG=info ICCL_BACKEND=mpich run -0 --separate-stderr under mpich 2 "$BENCH" grid --mpi mpich \
        --collectives all_reduce --sizes 1K --batches 1
    said "through unique id, on the mpich backend"
}

@test "a late rank is named, and fails too instead of blocking in MPI" {
    ICCL_BACKEND=ompi run --separate-stderr under ompi 5 "$PROGRAMS/trouble" late 1s
    printed {0..4}": 6"
    said "timed out after 1s: rank 4 on $(uname -n) did not arrive"
}

@test "ranks that differ in a count get both calls" {
    ICCL_BACKEND=mpich run --separate-stderr under mpich 2 "$PROGRAMS/trouble" count 30s
    printed {0,1}": 5"
    said "(99999 x Float32, Sum)"
    said "(100000 x Float32, Sum)"
}

@test "CommAbort ends the others' call" {
    ICCL_BACKEND=ompi run --separate-stderr under ompi 2 "$PROGRAMS/trouble" abort 30s
    printed "0: 6" "1: 0"
    said "aborted the communicator"
}

@test "a Send that is too long is an error, not an abort" {
    for mpi in ompi mpich; do
        ICCL_BACKEND=$mpi run --separate-stderr under $mpi 2 "$PROGRAMS/trouble" long-send 30s
        printed "0: 5"
        said "rank 1 sent more bytes than the Recv expects"
    done
}

@test "what MPI cannot serve is refused" {
    export ICCL_BACKEND=mpich
    run ! --separate-stderr "$SUITE" --threads 2 queries
    said "are threads of one process"
    run ! --separate-stderr "$SUITE" --processes 2 queries
    said "MPICH cannot start under this launcher"
    run ! --separate-stderr under ompi 2 "$PROGRAMS/app_ompi" mpi
    said "has loaded Open MPI, so it cannot use MPICH too"
}
