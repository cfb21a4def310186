#!/usr/bin/env bats
# The bootstrap alone, under real launchers. boot_rank.c explains the words.

load helpers

RANK_PROGRAM=$ICCL_BUILD/tests/slurm/boot_rank.test
MPI_PROGRAM=$ICCL_BUILD/tests/slurm/boot_mpi.test
TWO_BY_TWO=(-w "n1,n2" -n4 --ntasks-per-node=2)

setup_file() {
    need_cluster
    export ICCL_TIMEOUT=30
}

expect_two_by_two() {
    expect_lines "$1: rank "{"0 of 4, local 0 on n1","1 of 4, local 1 on n1"} \
        "$1: rank "{"2 of 4, local 0 on n2","3 of 4, local 1 on n2"}
}

@test "PMIx gives ranks, nodes and allgathers, and survives a forked child's exit" {
    run -0 srun --mpi=pmix "${TWO_BY_TWO[@]}" "$RANK_PROGRAM" open rounds fork rounds
    expect_two_by_two PMIx
}

@test "PMIx spans a heterogeneous step" {
    run -0 het_srun --mpi=pmix -w n1 "$RANK_PROGRAM" open rounds : -w n2 -n2 "$RANK_PROGRAM" open rounds
    expect_lines "PMIx: rank "{"0 of 3, local 0 on n1","1 of 3, local 0 on n2","2 of 3, local 1 on n2"}
}

@test "MPI may start before or after" {
    for order in "mpi-init open rounds mpi-use mpi-finalize rounds" \
        "open rounds mpi-init mpi-use rounds mpi-finalize"; do
        read -ra words <<<"$order"
        run -0 srun --iccl "${TWO_BY_TWO[@]}" "$MPI_PROGRAM" "${words[@]}"
        run -0 mpirun -n 3 "$MPI_PROGRAM" "${words[@]}"
        expect_text "PMIx: rank 2 of 3, local 2 on "
    done
}

@test "PMIx names a late rank, on its own node and on others" {
    ICCL_TIMEOUT=1 run ! srun --mpi=pmix "${TWO_BY_TWO[@]}" "$RANK_PROGRAM" open stall=3 rounds
    [[ $(grep -c '^error 6: rank 3 did not arrive within 1 s' <<<"$output") == 3 ]]
}

@test "under mpirun too, a late rank is named" {
    ICCL_TIMEOUT=1 run ! mpirun -n 3 "$RANK_PROGRAM" open stall=1 rounds
    expect_text "error 6: rank 1 did not arrive within 1 s"
}

@test "without PMIx the launcher variables serve" {
    run -0 srun --iccl --mpi=none "${TWO_BY_TWO[@]}" "$RANK_PROGRAM" open rounds fork rounds
    expect_two_by_two "launcher environment"
}

@test "under torchrun the launcher variables win over PMIx" {
    run -0 srun --iccl "${TWO_BY_TWO[@]}" env TORCHELASTIC_RUN_ID=none "$RANK_PROGRAM" open rounds
    expect_two_by_two "launcher environment"
}

@test "several tasks that cannot meet are told what to add" {
    run ! srun -n2 "$RANK_PROGRAM" open
    expect_text "2 tasks and no PMIx, so they cannot find each other; add --iccl"
    run ! srun -n1 "$RANK_PROGRAM" open : -n1 "$RANK_PROGRAM" open
    expect_text "2 tasks and no PMIx"
    [[ $output != *"rank 0 of 1"* ]]
}

@test "a batch script and a step of one task are alone" {
    run -0 batch -w n1 -n4 <<<"'$RANK_PROGRAM' open rounds && srun -n1 '$RANK_PROGRAM' open rounds"
    expect_one_value 2 "no launcher: rank 0 of 1, local 0 on n1"
}
