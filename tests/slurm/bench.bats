#!/usr/bin/env bats
# Run inside contrib/minicluster -N 3.
# shellcheck disable=SC2154 # bats sets stderr
# bats file_tags=long
load helpers
load ../tools/helpers

step() {
    srun --iccl "$@" </dev/null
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
    [[ $(grep -cv '^#' <<<"$output") == 70 && $output == *"Out of bounds values : 0 OK"* ]]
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

# [RATE=20mbit] slow DEVICE FILTER...: limits what the bridge sends to a node and the filter matches.
slow() {
    SHAPED+=("$1")
    tc qdisc add dev "$1" root handle 1: htb
    tc class add dev "$1" parent 1: classid 1:1 htb rate "${RATE:-20mbit}"
    tc filter add dev "$1" parent 1: protocol ip u32 match ip "${@:2}" flowid 1:1
}

teardown() {
    for device in "${SHAPED[@]}"; do
        tc qdisc delete dev "$device" root
    done
}

@test "large reductions are right on a slow link, blocking and as requests" {
    need_namespaces
    RATE=2gbit slow n2 dst 10.77.0.2
    for case in "2 2 all_reduce" "2 5 all_reduce" "3 3 reduce"; do
        read -r nodes ranks collective <<<"$case"
        run -0 --separate-stderr step -N "$nodes" -n "$ranks" "$BENCH" "$collective" \
            --sizes 6000008 -n 1 -w 0 --overlap --json
        holds '.wrong == 0 and .rows[0].out_of_place.overlap.both_us > 0'
    done
}

@test "pairs names a shaped link, and fails only below a given bandwidth" {
    need_namespaces
    # 20 Mbit/s carry 0.0024 GB/s, and HTB lets one offloaded packet of 64 KiB go ahead of its rate.
    # So this size reads 0.0028 at most.
    command=(step -N 3 -n 4 "$BENCH" pairs --size 512K --batches 2)
    slow n3 src 10.77.0.1
    run -1 --separate-stderr "${command[@]}" --min-bandwidth 30Mbit --output "$BATS_TEST_TMPDIR/p.json"
    [[ $(grep 'is slow' <<<"$output") =~ ^"The link from n1 to n3 is slow: 0.002"[0-9]*" GB/s"$ ]]
    run -0 cat "$BATS_TEST_TMPDIR/p.json"
    holds '[.ends[].name] == ["n1", "n2", "n3"] and .bandwidth[0][2] < 0.003 and
        .bandwidth[2][0] > 0.003 and .bandwidth[1][1] == null and .slow_ends == [] and (.passed | not)'
    run -0 --separate-stderr "${command[@]}" --json
    holds '.passed and ([.slow_links[] | select(.from == "n1" and .to == "n3")] + .slow_ends | length) > 0'
}

@test "pairs names a node whose every link is slow" {
    need_namespaces
    slow n2 dst 10.77.0.2
    run -1 --separate-stderr step -N 3 "$BENCH" pairs --size 256K --batches 2 --min-bandwidth 30Mbit --json
    holds '[.slow_ends[] | [.name, .direction]] == [["n2", "receiving"]] and .slow_links == []'
}

# bats test_tags=slow
@test "the file of --init runs as it is, in one allocation" {
    cd "$BATS_TEST_TMPDIR"
    "$BENCH" --init
    run -0 timeout -k 5 240 "$BENCH" --config bench.yaml
    [[ $(grep -c 'Granted job allocation' <<<"$output") == 1 ]]
    # The nodes have four GPUs each, as far as Slurm knows.
    run -0 cat bench-results/auto-all_reduce.json
    holds '([.places[].host] | unique | length) == 2 and .ranks == 8 and .wrong == 0 and
        ([.rows[].codec] | unique) == ["none", "rel:1e-3"] and .profile == null'
    traces=(bench-results/auto-all_gather/*.iccltrace)
    ((${#traces[@]} >= 8))
    [[ -s bench-results/auto-pairs.json ]]
}

@test "a sweep runs from its batch script, and under srun in that step's shape" {
    no_leak_check
    mkdir "$BATS_TEST_TMPDIR/it's \$here"
    cd "$BATS_TEST_TMPDIR/it's \$here"
    cat >bench.yaml <<'END'
nodes: 2
ranks_per_node: 1
backends: [native, mpich]
sizes: 8
iterations: 1
profile: no
slurm: {comment: 'a "b" #c', output: job.out}
END
    job=$("$BENCH" --config bench.yaml --sbatch | sbatch --parsable)
    [[ $(squeue -h -t all -j "$job" -o %k) == 'a "b" #c' ]]
    for ((i = 0; i < 1200; i++)); do
        [[ $(squeue -h -j "$job") ]] || break
        sleep 0.1
    done
    grep '2 of 2 runs passed' job.out
    run -0 cat bench-results/mpich-all_reduce.json
    holds '.backend == "mpich" and ([.places[].host] | unique | length) == 2 and .wrong == 0'

    run -0 step -N 3 -n 4 "$BENCH" --config bench.yaml
    run -0 jq -s . bench-results.2/*.json
    holds 'map([.ranks, ([.places[].host] | unique | length)]) == [[4, 3], [4, 3]]'
    [[ ! -e bench-results.3 ]]
}
