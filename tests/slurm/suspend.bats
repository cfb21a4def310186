#!/usr/bin/env bats
# Time in which Slurm has suspended a job does not count towards the time-out.

load helpers

setup() {
    need_cluster
    export PROGRAM=$ICCL_BUILD/tests/faults/rank TAG=tag=$BATS_TEST_TMPDIR
}

teardown() {
    [[ -z ${job-} ]] || scancel --quiet "$job"
}

stopped_ranks() { # COUNT
    (($(pgrep -c -r T -f "$TAG") >= $1))
}

# In each step rank 1 stops itself, so that rank 0 is waiting for it when the job is suspended.
@test "a job goes on after a suspension that is longer than the time-out" {
    local log=$BATS_TEST_TMPDIR/log
    job=$(
        sbatch --parsable -N2 -n2 --output="$log" --iccl-timeout=5s <<'END'
#!/bin/bash
step() {
    srun --overlap "${@:3}" "$PROGRAM" "$TAG" victim=1 fault=stop at="$2" >&2
    echo "$1: $?"
}
step "start through PMIx" -1 &
step "start through the rendezvous" -1 --mpi=none &
step "collective" 2 &
wait
END
    )
    eventually stopped_ranks 3
    scontrol suspend "$job"
    sleep 6
    scontrol resume "$job"
    eventually job_is_over "$job"
    run cat "$log"
    expect_text "start through PMIx: 0"
    expect_text "start through the rendezvous: 0"
    expect_text "collective: 0"
}
