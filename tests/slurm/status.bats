#!/usr/bin/env bats
# iccl-status. The jobs start together, since most verdicts take five seconds to ripen.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables, and bats sets $output

load helpers

# start NAME ARGS...: three ranks on n1 and n2, in a step of the one job.
start() {
    timeout -k 2 200 srun --jobid="$JOB" --quiet --overlap --iccl --mpi="${MPI:-pmix}" \
        --job-name="$1" --input=none -N2 -n3 "${@:2}" &>"$BATS_FILE_TMPDIR/$1" 3>&- &
}

# The rank stays after an error, as a program does that catches it.
linger() {
    start "$1" sh -c 'sleep 200 | "$@"' sh "$PROGRAM" hold=1 "${@:2}"
}

step_of() {
    squeue -h -s -j "$JOB" -o '%i %j' | awk -v name="$1" '$2 == name { print $1 }'
}

job_runs() {
    [[ $(squeue -h -j "$JOB" -o %T) == RUNNING ]]
}

says() { # NAME PATTERN
    run "$STATUS" "$(step_of "$1")"
    [[ ${lines[0]} =~ ^$2 ]]
}

expect_verdict() { # NAME STATUS PATTERN
    eventually says "$1" "$3" || expect_text "$3"
    ((status == $2))
}

setup_file() {
    need_cluster
    export PROGRAM=$ICCL_BUILD/tests/faults/rank STATUS=$ICCL_BUILD/bin/iccl-status JOB
    JOB=$(sbatch --parsable --output=/dev/null -w n1,n2 -n4 --wrap='sleep 200')
    eventually job_runs
    start absent "$PROGRAM" victim=2 fault=absent at=41 rounds=0
    start slow "$PROGRAM" victim=1 fault=slow rounds=0
    start stopped "$PROGRAM" victim=2 fault=stop
    start split "$PROGRAM" victim=0 fault=absent split=1 at=3
    start late "$PROGRAM" victim=2 fault=absent at=-1
    start chain "$PROGRAM" victim=1 fault=absent call=chain
    start circle "$PROGRAM" call=recv
    linger mismatched victim=2 fault=type
    MPI=none linger dead victim=2 fault=kill
    MPI=none start stillborn "$PROGRAM" victim=2 fault=stop at=-1
    for mode in unawaited early round_robin polled crossed ahead; do
        start "$mode" "$ICCL_BUILD/tests/slurm/requests_rank" "$mode"
    done
}

teardown_file() {
    scancel --signal=KILL "$JOB"
    scancel "$JOB"
    eventually job_is_over "$JOB"
}

@test "never entered" {
    expect_verdict absent 1 \
        "never entered: rank 2 on n2 has not entered AllReduce #42; 2 ranks have waited [0-9]+ s$"
    expect_text "ranks 0-1 on n1: waiting in AllReduce #42 (16 x Int32, Sum), for "
    expect_text "computing after AllReduce #41"
    run -1 "$STATUS" --json "$(step_of absent)"
    jq -e '.verdict == "never entered" and .rank == 2 and .node == "n2" and
        (.communicators[0].ranks[2].calls | length == 8 and (.[7] | test("#34")))' <<<"$output"
}

@test "slow" {
    expect_verdict slow 0 "slow: rank 1 on n1 has not entered AllReduce"
}

@test "stopped, which also outranks the job's other steps but one" {
    expect_verdict stopped 1 "stopped: rank 2 on n2 is stopped; 2 ranks have waited"
    run -1 "$STATUS" "$JOB"
    [[ ${lines[0]} == mismatched:* ]]
}

@test "mismatched" {
    expect_verdict mismatched 1 "mismatched: .*rank 2 on n2 called AllReduce #3 .16 x UInt32"
}

@test "dead" {
    expect_verdict dead 1 "dead: rank 2 on n2 has died"
}

@test "the second of two communicators" {
    expect_verdict split 1 "never entered: rank 0 on n1 has not entered AllReduce #2;"
    (($(grep -c '^step .*, 3 of 3 ranks' <<<"$output") == 2))
}

@test "start-up" {
    expect_verdict late 1 "never entered: rank 2 on n2 has not entered CommInitAll"
    expect_verdict stillborn 1 "stopped: rank 2 on n2 is stopped before Init"
}

@test "Send and Recv" {
    expect_verdict chain 1 "never entered: rank 1 on n1 has not entered the Send to rank 2"
    expect_verdict circle 1 "deadlocked: "
}

@test "more collectives posted ahead than a record keeps" {
    expect_verdict ahead 1 "never entered: rank 2 on n2 has not entered AllReduce #3; 2 ranks have waited"
    expect_text "ranks 0-1 on n1: waiting in AllReduce #3 (1 x Int32, Sum), with 10 calls in flight, for "
    expect_text "computing after AllReduce #2"
    run -1 "$STATUS" --json "$(step_of ahead)"
    jq -e '.communicators[0].ranks | map(.in_flight) == [10, 10, 0] and
        (.[0].awaited | startswith("AllReduce #3")) and .[2].awaited == null' <<<"$output"
}

@test "ranks that compute with collectives or an early Recv in flight are healthy" {
    # These started before it, so they have stood still for as long.
    expect_verdict ahead 1 "never entered: "
    expect_verdict unawaited 0 "healthy: "
    expect_text "ranks 0-1 on n1: computing, with 12 calls in flight, pending at AllReduce #1 ("
    expect_verdict early 0 "healthy: "
    (($(grep -c 'computing, with 1 call in flight, pending at Recv' <<<"$output") == 3))
}

@test "RequestWait in a circle" {
    expect_verdict round_robin 1 "deadlocked: rank . on n. has not entered the Send to rank"
}

@test "a collective that is polled or has a callback is waited for, but blocks no rank" {
    expect_verdict polled 1 "never entered: rank 2 on n2 has not entered AllReduce #1; 2 ranks have waited"
    expect_text "ranks 0-1 on n1: computing, with 1 call in flight"
    expect_verdict crossed 1 "never entered: rank 2 on n2 has not entered AllReduce"
}

@test "healthy, and not harmed by queries or by a write to its records" {
    start healthy "$PROGRAM" call=mixed count=5000 rounds=0
    expect_verdict healthy 0 "healthy: "
    local pid file
    pid=$("$STATUS" --json "$(step_of healthy)" | jq '.communicators[0].ranks[0].pid')
    file=$(find "/proc/$pid/fd" -lname '/memfd:infiniccl-records*')
    [[ $file ]]
    run ! truncate -s 0 "$file"
    run ! dd if=/dev/zero of="$file" count=8 conv=notrunc
    for _ in {1..10}; do "$STATUS" "$JOB" >/dev/null 3>&- & queries+=($!); done
    wait "${queries[@]}" || true
    expect_verdict healthy 0 "healthy: "
    diff <(printf '%s ready\n' 0 1 2) <(sort "$BATS_FILE_TMPDIR/healthy")
    scancel --signal=KILL "$(step_of healthy)"
}

@test "another user reads neither records nor buffers" {
    need_namespaces
    local pid copy=$MINICLUSTER_DIR/iccl-status file
    pid=$("$STATUS" --json "$(step_of absent)" | jq '.communicators[0].ranks[0].pid')
    install -m 755 "$STATUS" "$copy"
    run -2 "${AS_NOBODY[@]}" "$copy" "$JOB"
    expect_text "belongs to another user"
    run -0 "${AS_NOBODY[@]}" SLURMD_NODENAME=n1 "$copy" --probe-node "$JOB"
    ((${#lines[@]} == 1))
    for file in "$(find "/proc/$pid/fd" -lname '/memfd:infiniccl-records*')" "/proc/$pid/mem" \
        "$(find "/proc/$pid/map_files" -lname '/memfd:infiniccl *' | head -n1)"; do
        run ! "${AS_NOBODY[@]}" head -c1 "$file"
        expect_text "Permission denied"
    done
}

@test "what is not a running job with ranks gets a message" {
    run -2 "$STATUS" '1;2'
    expect_text "name one job"
    run -2 "$STATUS" 999999
    expect_text "job 999999 is not in the queue"
    run -2 "$STATUS" "$JOB.9999"
    expect_text "has a communicator"
    run -0 "$STATUS" --version
    run -0 "$STATUS" --help
}
