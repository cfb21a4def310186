#!/usr/bin/env bats
# The host backends under srun, on nodes with different numbers of ranks.
# shellcheck disable=SC2030,SC2031 # each test has its own $output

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

# starts_in_any_order MPI LAUNCHER...
starts_in_any_order() {
    local backend first
    for backend in native "$1"; do
        for first in mpi between iccl; do
            ICCL_BACKEND=$backend run -0 "${@:2}" -n 3 "$ICCL_BUILD/tests/mpi/app_$1" "$first"
            [[ $(grep -cxE 'rank (0 0|1 1|2 2) sum 6 6' <<<"$output") == 3 ]]
        done
    done
}

@test "Open MPI starts before or after us, under srun and under mpirun" {
    starts_in_any_order ompi srun --iccl -N 2
    starts_in_any_order ompi mpirun
}

@test "so does MPICH, under srun and under mpiexec" {
    # Between nodes, a program's own MPI_Finalize hangs now and then in Debian 12's MPICH.
    starts_in_any_order mpich srun --iccl --mpi=pmi2 -N 1
    starts_in_any_order mpich timeout -k 2 60 mpiexec.mpich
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
