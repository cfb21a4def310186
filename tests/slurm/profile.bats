#!/usr/bin/env bats
# --iccl-profile, --iccl-monitor and iccl-report across nodes.
load helpers

JOB=$ICCL_BUILD/tests/profile/job

setup() {
    need_cluster
    cd "$BATS_TEST_TMPDIR" || return
}

holds() { # FILTER
    "$ICCL_BUILD/bin/iccl-report" --json prof | jq '.runs[0]' >report.json
    [[ $(jq "$1" report.json) == true ]] || { jq -c 'del(.monitor[].points)' report.json && false; }
}

@test "a late rank is named with its node, and each node has one sampler" {
    srun -N 2 -n 4 --iccl-profile=prof --iccl-monitor=all --iccl-monitor-interval=50ms "$JOB" steps 3
    holds '.late_ranks == [3] and (.ranks | group_by(.node) | all(map(.wire_bytes) | add > 20e6))'
    grep -qF 'The others wait for rank 3 on n2.' prof/report.html
    # Two samplers would give twice the samples.
    # shellcheck disable=SC2016 # jq's variable
    holds '.time_s as $time | [.monitor[] | select(.name == "Memory: used")] |
        map(.node) == ["n1", "n2"] and all(.samples < 1.5 * $time / 0.05)'
    holds 'any(.monitor[]; (.name | startswith("Network")) and .peak > 0)'
    holds '(.notes | any(test("No samples of ib"))) or any(.monitor[]; .name | test("InfiniBand"))'
}

@test "what crosses the network for a request is charged to it, and not to the call that drives it" {
    srun -N 2 -n 2 --iccl-profile=prof "$JOB" beside 10
    holds '[.operations[] | select(.kind == "request").wire_bytes] | add >= 20 * 1048576'
    holds '[.operations[] | select(.kind == "call").wire_bytes] | add < 10000'
}

@test "a node whose clock is an hour ahead is aligned with the others" {
    srun -N 2 -n 2 --iccl-profile=prof "$JOB" steps 0
    python3 - prof/rank1-*.iccltrace <<'END'
import struct, sys
with open(sys.argv[1], "r+b") as trace:
    trace.seek(40)  # the header's wall clock
    (wall,) = struct.unpack("<Q", trace.read(8))
    trace.seek(40)
    trace.write(struct.pack("<Q", wall + 3600 * 10**9))
END
    holds '.late_ranks == [0] and .time_s < 60 and
        (.nodes[1].clock_correction_s | fabs - 3600 | fabs < 0.1)'
}
