#!/usr/bin/env bats
# Signals belong to the program, whatever threads we and the libraries that we load have started.

load helpers
load ../standins/standins

PROGRAM=$ICCL_BUILD/tests/faults/signals

setup_file() {
    need_cluster
    export ICCL_TIMEOUT=30 ASAN_OPTIONS=detect_leaks=0 # MPI's leaks are not ours
}

keeps_its_signals() { # SRUN_OPTION...
    run -0 srun -n2 "$@" "$PROGRAM"
    expect_one_value 2 "done"
}

@test "PMIx's thread takes no signal" {
    keeps_its_signals -N1 --iccl
}

@test "nor do the threads of the network and the rendezvous" {
    keeps_its_signals -N2 --iccl
    keeps_its_signals -N2 --iccl --mpi=none
}

@test "nor those of an MPI that we start" {
    keeps_its_signals -N2 --iccl-backend=ompi
    run -0 srun -N2 -n2 --iccl-backend=mpich "$PROGRAM"
    [[ $(grep -v MPI_Finalize <<<"$output") == $'done\ndone' ]]
}

@test "nor those of a GPU runtime" {
    for vendor in nvidia cambricon; do
        use_standin "$vendor" 2
        STANDIN_THREADS=1 keeps_its_signals -N1 --iccl-backend=native
    done
}

@test "SIGTERM ends a rank that waits for another in MPI_Init" {
    # shellcheck disable=SC2016 # for the task's shell
    run srun -N2 -n2 --iccl-backend=mpich -K1 bash -c \
        '((SLURM_PROCID)) && exec sleep 30; timeout -k 5 1 "$0"; echo "status $?"; exit 1' "$PROGRAM"
    expect_text "status 124"
}
