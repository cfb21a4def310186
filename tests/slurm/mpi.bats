#!/usr/bin/env bats
# The host backends under srun, on nodes with different numbers of ranks.

load helpers

setup_file() {
    need_cluster
    export ICCL_TIMEOUT=30 ASAN_OPTIONS=detect_leaks=0 # MPI's leaks are not ours
}

conforms() {
    run -0 srun -N 3 -n 5 --iccl-backend="$1" --iccl-log=info \
        "$ICCL_BUILD/tests/conformance/conformance" --quick
    expect_text "on the $1 backend"
    expect_text "passed, 0 failed"
}

@test "the native backend conforms" {
    conforms native
}

@test "the ompi backend conforms" {
    conforms ompi
}

@test "the mpich backend conforms" {
    conforms mpich
}

@test "a program may call MPI_Init before or after us" {
    # Between nodes, a program's own MPI_Finalize hangs now and then in Debian's MPICH.
    for way in native:ompi:iccl:2 ompi:ompi:mpi:2 mpich:mpich:iccl:1; do
        IFS=: read -r backend mpi first nodes <<<"$way"
        run -0 srun -N "$nodes" -n 3 --iccl-backend="$backend" "$ICCL_BUILD/tests/mpi/app_$mpi" "$first"
        expect_text "rank 2 2 sum 6 6"
    done
}

@test "--mpi=pmi2 needs no option of ours" {
    ICCL_LOG=info run -0 srun -N 2 -n 3 --mpi=pmi2 "$ICCL_BUILD/examples/all_reduce"
    expect_text "3 ranks, started through MPI"
}

@test "the wrong --mpi is named" {
    run ! srun -N 2 --mpi=pmix --iccl-backend=mpich "$ICCL_BUILD/examples/all_reduce"
    expect_text "MPICH cannot start under this launcher; use srun --mpi=pmi2"
    run ! srun -N 2 --mpi=pmi2 --iccl-backend=ompi "$ICCL_BUILD/examples/all_reduce"
    expect_text "Open MPI cannot start under this launcher; use srun --mpi=pmix"
}

@test "a rank that never arrives is named, and the step ends" {
    run srun -N 2 -n 3 --iccl-backend=mpich --iccl-timeout=3s "$ICCL_BUILD/tests/mpi/trouble" absent 500ms
    ((status < 124))
    expect_text "timed out after 500ms: rank 2 on n2 did not arrive"
    expect_text "0: 6"
    expect_text "1: 6"
}
