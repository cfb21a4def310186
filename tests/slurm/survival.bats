#!/usr/bin/env bats
# --iccl-survive under real srun. tests/faults/survival.py has the faults at random moments.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables, and bats sets $output

load helpers

setup_file() {
    need_cluster
    export PROGRAM=$ICCL_BUILD/tests/faults/survivor EXAMPLE=$ICCL_BUILD/examples/survive
    export PYTHONDONTWRITEBYTECODE=1
    # srun acts on the first two by itself, and finds plugstack.conf beside this file.
    export STRICT_SITE=$MINICLUSTER_DIR/strict.conf
    { cat "$SLURM_CONF" && printf '%s\n' KillOnBadExit=1 WaitTime=1 SrunPortRange=31000-31019; } \
        >"$STRICT_SITE"
}

teardown() {
    [[ -z ${job-} ]] || scancel --signal=KILL "$job" || true
    [[ -z ${down-} ]] || scontrol update nodename="$down" state=resume
    [[ -z ${down-} ]] || eventually all_nodes_idle
}

all_nodes_idle() { [[ $(sinfo -h -o %T) == idle ]]; }

expect_survivors() { # GENERATION RANK...
    local members
    members=$(IFS=, && echo "${*:2}")
    diff <(printf "%s shrunk $1 $members\n" "${@:2}") <(grep " shrunk $1 " <<<"$output" | sort -n)
    diff <(printf '%s\n' "${@:2}") <(awk '$2 == "result" && $3 == 0 { print $1 }' <<<"$output" | sort -n)
}

@test "the step outlives rank 0 and another, whatever the site's settings" {
    local task=(-N2 -n6 sh -c '"$0" plain=1 rounds=30 orders=0:9:10,4:9:20 && sleep 1.5' "$PROGRAM")
    export SLURM_CONF=$STRICT_SITE
    SLURM_KILL_BAD_EXIT=1 run -86 srun --iccl-survive=yes --label "${task[@]:0:4}" \
        "${task[4]} && echo stays" "$PROGRAM"
    (($(grep -c ': stays$' <<<"$output") == 4))
    output=$(cut -d' ' -f2- <<<"$output") expect_survivors 2 1 2 3 5
    run ! srun --iccl "${task[@]}"
    ((status != 86))
    [[ $output != *" result 0 "* ]]
}

# bats test_tags=long
@test "32 ranks lose three at once" {
    run -86 srun --iccl-survive=yes -N3 -n32 --overcommit "$PROGRAM" plain=1 rounds=9 \
        orders=0:9:5,1:9:5,31:9:5
    expect_survivors "$(awk '$2 == "shrunk" { last = $3 } END { print last }' <<<"$output")" {2..30}
}

@test "a batch script tells finished, finished with fewer ranks, and failed" {
    run -0 batch --iccl-survive=yes -N2 -n4 <<'END'
try() { srun "$@" &>/dev/null; echo "status $?"; }
try "$EXAMPLE"
srun "$EXAMPLE" 0 3 2>&1 | grep -e OK -e finished
echo "status ${PIPESTATUS[0]}"
try "$EXAMPLE" 0 1 2 3
try "$PROGRAM" plain=1 rounds=9 orders=1:9:5 status=3
try "$PROGRAM" plain=1 rounds=1 status=86
try sh -c '"$0" 1 && exit 200' "$EXAMPLE"
try sh -c '"$0" 1 || exit 0' "$EXAMPLE"
END
    diff - <(echo "$output") <<END
status 0
survive on 2 ranks: OK
srun: iccl: finished with 2 of 4 ranks
status 86
status 137
status 137
status 1
status 200
status 86
END
}

@test "the option may come from cluster.yaml, and holds for a whole heterogeneous job" {
    cd "$BATS_TEST_TMPDIR"
    printf 'iccl: {survive: "Yes"}\nnodes: [{ip: n2, slots: 2}, {ip: n1, slots: 2}]\n' >cluster.yaml
    SLURM_CONF=$STRICT_SITE run -86 srun --iccl-config=cluster.yaml "$EXAMPLE" 1
    expect_text "survive on 3 ranks: OK"
    SLURM_CONF=$STRICT_SITE run -86 srun --iccl-survive=yes --mpi=pmi2 -n2 "$EXAMPLE" 3 : -n2 "$EXAMPLE" 3
    expect_text "survive on 3 ranks: OK"
    run ! srun --iccl true : --iccl-survive=yes true
    expect_text "--iccl-survive holds for the whole job; give it in the first component"
}

@test "the MPI backends answer NotSupported" {
    run -1 srun --iccl-backend=ompi -N1 -n2 "$PROGRAM" rounds=500
    expect_text "1 result 8 "
    expect_text "the ompi backend cannot go on without a rank"
}

has_logged() { grep -qE "$1" "$BATS_TEST_TMPDIR/log"; }

start_batch() { # SBATCH_ARGS...
    job=$(sbatch --parsable --output="$BATS_TEST_TMPDIR/log" --iccl-survive=yes "$@")
}

@test "iccl-status and iccl-report say who was lost, when and why" {
    local began=$EPOCHSECONDS traces=$BATS_TEST_TMPDIR/traces losses
    start_batch -w n1,n2 -n6 --iccl-timeout=2 --iccl-profile="$traces" \
        --wrap="srun -i none $PROGRAM plain=1 orders=1:9:5,4:19:10"
    eventually has_logged '^5 good 2'
    run -0 "$ICCL_BUILD/bin/iccl-status" "$job"
    [[ ${lines[0]} == healthy:* ]]
    [[ ${lines[1]} == "step 0 lost rank 1 on n1 at 2"*"Z: it has exited or died; 5 went on" ]]
    [[ ${lines[2]} == "step 0 lost rank 4 on n"?" at "*"answered within the time-out; 4 went on" ]]
    losses='[.lost[] | [.rank, .cause, .survivors]] == [[1, "died", 5], [4, "silent", 4]] and
        all(.lost[]; .time | fromdate | . >= $began and . <= now)'
    "$ICCL_BUILD/bin/iccl-status" --json "$job" | jq -e --argjson began "$began" "$losses"
    run -0 "$ICCL_BUILD/bin/iccl-report" "$traces"
    expect_text "Rank 1 on n1 was lost "
    grep -q 'it has not answered within the time-out. 4 ranks went on' "$traces/report.html"
    "$ICCL_BUILD/bin/iccl-report" --json "$traces" | jq -e --argjson began "$began" \
        ".runs[0] | $losses and .lost[1].time_s - .lost[0].time_s >= 2"
}

# bats test_tags=long
@test "a batch job outlives a node that is marked down" {
    start_batch -N3 -n6 --ntasks-per-node=2 --no-requeue \
        --wrap="srun $PROGRAM plain=1 rounds=1200; echo status \$?"
    eventually has_logged '^5 good 0'
    down=n3
    scontrol update nodename=n3 state=down reason=test
    eventually has_logged '^status'
    output=$(<"$BATS_TEST_TMPDIR/log")
    expect_text "finished with 4 of 6 ranks"
    expect_text "status 86"
}

# bats test_tags=long
@test "the campaign of shrinks, briefly, beside a step that a stopped rank must not hold" {
    need_namespaces
    start_batch -N2 -n4 --iccl-timeout=3 \
        --wrap="srun sh -c '$PROGRAM plain=1 rounds=9 orders=2:19:5 && sleep 11 && echo stays'; echo status \$?"
    # From here on it makes nothing that the campaign would take for its own leftovers.
    for rank in 0 1 3; do eventually has_logged "^$rank done"; done
    "$TOP/tests/faults/survival.py" --runs 9 --at-once 9 --most 2
    eventually has_logged '^status 86'
    (($(grep -c '^stays$' "$BATS_TEST_TMPDIR/log") == 3))
    has_logged 'ending the step, as only ranks that were left out'
}
