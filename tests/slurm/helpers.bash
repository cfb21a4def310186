# Shared by the tests that run inside a minicluster, and by those that start their own.
# shellcheck disable=SC2154 # bats sets $output and $status

bats_require_minimum_version 1.5.0

TOP=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
ICCL_BUILD=$(realpath "${ICCL_BUILD:-$TOP/build}")
export TOP ICCL_BUILD

# Slurm's commands get a time limit, since a stuck srun ignores SIGTERM, and say nothing of queueing.
srun() { timeout -k 2 60 srun --quiet "$@"; }
sbatch() { timeout -k 2 60 sbatch "$@"; }
salloc() { timeout -k 2 60 salloc --quiet "$@"; }
mpirun() {
    timeout -k 2 60 mpirun.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 "$@"
}
minicluster() { timeout -k 10 120 "$TOP/contrib/minicluster" "$@"; }

# For a heterogeneous step under PMIx. In Slurm 22.05's srun the components race for one abort agent,
# which now and then logs an error, or hangs after all tasks have ended. So judge them by their output.
het_srun() {
    local result=0
    timeout --foreground -s KILL 15 srun --quiet "$@" 2> >(sed /_abort_conn_read/d >&2) || result=$?
    ((result == 0 || result == 137))
}

need_cluster() {
    ((${MINICLUSTER_NODES:-0} >= 3)) && return
    echo "run these tests as: contrib/minicluster -N 3 --gpus 4 -- bats tests/slurm" >&2
    return 1
}

need_namespaces() {
    [[ $MINICLUSTER_MODE == namespaces ]] || skip "needs root, for nodes with their own namespaces"
}

# As a command prefix: "${AS_NOBODY[@]}" COMMAND. That user may be unable to read the source tree.
# shellcheck disable=SC2034
AS_NOBODY=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups env -C /)

# A task that prints the named variables on one line, with - for one that is unset:
#   srun "${SHOW[@]}" RANK WORLD_SIZE
# shellcheck disable=SC2016,SC2034
SHOW=(/bin/bash -c 'line=(); for name; do line+=("${!name--}"); done; echo "${line[*]}"' show)

# eventually COMMAND...: retries for up to 30 s.
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.05
    done
}

job_is_over() {
    [[ -z $(squeue -h -j "$1") ]]
}

# batch SBATCH_ARGS... <SCRIPT: prints the job's output, and fails unless the job completed.
# `sbatch --wait` would sleep for seconds.
batch() {
    local job out=$BATS_TEST_TMPDIR/batch.out
    job=$({ echo '#!/bin/bash' && cat; } | sbatch --parsable --output="$out" "$@") || return
    eventually job_is_over "$job" || return
    cat "$out"
    [[ $(squeue -h -t all -j "$job" -o %T) == COMPLETED ]]
}

# The checks below look at what `run` left.

# expect_lines LINE...: exactly these lines, in any order.
expect_lines() {
    diff <(printf '%s\n' "$@" | sort) <(sort <<<"$output")
}

expect_text() {
    [[ $output == *"$1"* ]] && return
    printf 'expected: %s\nin: %s\n' "$1" "$output" >&2
    return 1
}

# expect_one_value COUNT PATTERN: that many equal lines, which match the regular expression.
expect_one_value() {
    [[ $(sort <<<"$output" | uniq -c) =~ ^\ *$1\ $2$ ]] && return
    printf 'expected %s times: %s\nin: %s\n' "$1" "$2" "$output" >&2
    return 1
}

expect_no_node_drained() {
    diff /dev/null <(sinfo -h --list-reasons)
}
