#!/usr/bin/env bats
# Run inside contrib/minicluster -N 3.
# shellcheck disable=SC2154 # bats sets stderr
load ../tools/helpers

step() {
    timeout -k 5 120 srun --iccl "$@" </dev/null
}

@test "iccl-bench verifies every collective on uneven nodes" {
    for collective in "${COLLECTIVES[@]}"; do
        run -0 --separate-stderr step -N 3 -n 4 "$BENCH" "$collective" --sizes 64,1M -r 3 -n 1 -w 0 \
            --json
        holds '.ranks == 4 and .wrong == 0 and (.rows | length) == 2'
    done
}

@test "iccl-bench verifies every type and op between nodes" {
    run -0 --separate-stderr step -N 2 -n 3 "$BENCH" all_reduce --sizes 9000 -d all -o all -n 1 -w 0
    [[ $(grep -cv '^#' <<<"$output") == 60 && $output == *"Out of bounds values : 0 OK"* ]]
}

@test "a NaN on another node fails the step" {
    damage nan 2
    run -1 --separate-stderr step -N 3 -n 3 "${DAMAGED[@]}" "$BENCH" all_reduce --sizes 1K -n 1
    [[ $output == *"Out of bounds values : 2 FAILED"* && $stderr == *"rank 2 has 1 wrong"* ]]
}

@test "the grid runs between nodes with srun as the launcher of Open MPI" {
    no_leak_check
    run -0 --separate-stderr step -N 2 -n 2 "$BENCH" grid --mpi ompi --collectives all_reduce \
        --sizes 1K --batches 1 --json
    holds '(.runs[0].places | length) == 2 and .geomean > 0'
}
