#!/usr/bin/env bats
# Run inside contrib/minicluster -N 3.
load helpers
load ../tools/helpers

@test "every example passes on uneven nodes" {
    for example in "${EXAMPLES[@]}"; do
        run -0 srun --iccl -N 3 -n 5 "$BUILD/examples/$example"
        [[ $output == "$example on 5 ranks: OK" ]]
    done
}

@test "the sbatch script runs an example" {
    cd "$BATS_TEST_TMPDIR"
    sbatch --wait -o log "$SOURCE/examples/job.sbatch" "$BUILD/examples/all_reduce"
    [[ $(<log) == "all_reduce on 4 ranks: OK" ]]
}
