#!/usr/bin/env bats
# Misuse, failures and awkward machines. tests/faults has the cases that start ranks outside Slurm.
# shellcheck disable=SC2154 # bats sets $output

load helpers

setup() {
    need_cluster
    PROGRAM=$ICCL_BUILD/tests/faults/rank
    export PYTHONDONTWRITEBYTECODE=1
}

teardown() {
    local node
    for node in ${extra_links-}; do
        ip link delete "lost$node"
        ip link delete "docker$node"
    done
}

faults() {
    need_namespaces
    "$TOP/tests/faults/$1.py" "${@:2}"
}

expect_results() { # COUNT CODE TEXT
    (($(grep -E "^[0-9]+ result $2 " <<<"$output" | grep -cF -- "$3") == $1)) || expect_text "$*"
}

# bats test_tags=long
@test "mismatches, deaths, time-outs, aborts, early exits, strangers and awkward machines" {
    faults scenarios mismatch death time_out abort exit stray machine path
}

# bats test_tags=long
@test "a few runs of the fault campaign" {
    faults campaign --runs 16 --at-once 16
}

# bats test_tags=long
@test "a few runs of the fault campaign on vendors' libraries" {
    faults campaign --runs 16 --at-once 16 --backends nccl hybrid
}

@test "a few runs of the fault campaign with the data on UCX" {
    ICCL_TRANSPORT=ucx faults campaign --first 30 --runs 12 --at-once 12 --faults stop
}

# bats test_tags=long
@test "a few random layouts of interfaces, addresses and routes" {
    faults layouts --runs 24
}

# bats test_tags=long
@test "memory grows neither with the message size nor over time" {
    faults scenarios memory short_soak
}

@test "under PMIx a mismatch names both calls" {
    run ! srun --iccl -N2 -n4 "$PROGRAM" victim=3 fault=op
    expect_results 4 5 "rank 3 on n2 called AllReduce #3 (16 x Int32, Max)"
}

@test "under PMIx a rank that never arrives is named" {
    run ! srun --iccl-timeout=2 -K1 -N2 -n4 "$PROGRAM" victim=3 fault=absent
    expect_text "AllReduce #3 timed out after 2s: rank 3 on n2 has not entered it"
}

@test "the library refuses several tasks without PMIx" {
    run ! srun -N2 "$PROGRAM"
    expect_results 2 5 "add --iccl"
}

@test "a host name at 127.0.1.1, an interface that leads nowhere and one that every node has" {
    need_namespaces
    local node holder
    for node in n1 n2; do
        read -r holder <"$MINICLUSTER_DIR/$node/namespace.pid"
        ip link add "lost$node" up type veth peer name alost0 netns "$holder"
        ip link add "docker$node" up type veth peer name docker0 netns "$holder"
        extra_links+=" $node"
        "$MINICLUSTER_DIR/on" "$node" ip -batch - <<END
address add 10.79.0.${node#n}/24 dev alost0
address add 172.17.0.1/16 dev docker0
link set alost0 up
link set docker0 up
END
        { echo "127.0.1.1 $node" && grep -vw "$node" /etc/hosts; } >"$BATS_TEST_TMPDIR/$node"
    done
    # shellcheck disable=SC2016
    local task=(unshare -m sh -c 'mount --bind "$0/$SLURMD_NODENAME" /etc/hosts && exec "$@"'
        "$BATS_TEST_TMPDIR" "$PROGRAM" call=mixed count=300000 rounds=10)
    run -0 srun --iccl-timeout=20 -w n1,n2 -n4 "${task[@]}" cycles=3
    expect_results 4 0 ""
    run -0 srun --iccl-timeout=20 --mpi=none -w n1,n2 -n4 "${task[@]}"
    expect_results 4 0 ""
}
