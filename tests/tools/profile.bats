#!/usr/bin/env bats
# Traces, monitors and iccl-report on one node.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

JOB=$BUILD/tests/profile/job

setup() {
    stay_on_loopback
    cd "$BATS_TEST_TMPDIR" || return
    export ICCL_PROFILE=prof
}

# Leaves the figures of the one run in $output.
report() {
    output=$("$BUILD/bin/iccl-report" --json prof | jq '.runs[0] + {left_out}')
}

@test "every call and range is in the report and in the Perfetto file" {
    here 2 "$JOB" steps 1
    report
    holds '.late_ranks == [1] and [.ranks[] | [.calls, .exited]] == [[60, true], [60, true]]'
    holds '[.operations[] | select(.name == "AllReduce").bytes] | add == 40 * (1048576 + 64)'
    holds '[.operations[] | select(.kind == "range") | [.name, .calls]] | sort ==
        [["step", 40], ["work", 40]]'
    run -0 cat prof/trace.perfetto.json
    holds '[.traceEvents[] | select(.name == "AllReduce" and .ph == "X")] | length == 80 and
        all(.dur - (.args | .waiting_us + .moving_us + .reducing_us + .codec_us) | fabs < 0.01)'
    run -1 grep -E '<script|(src|href)="(https?:)?//' prof/report.html
}

@test "a late sender and a late thread are named" {
    here 2 "$JOB" pipeline 10
    report
    holds '.late_ranks == [0]'
    rm -r prof
    "$JOB" threads 2
    report
    holds '.late_ranks == [2] and (.ranks | length) == 3'
}

# kill_when MODE PATTERN: runs two ranks, and kills them once the report matches.
kill_when() {
    export MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + RANDOM % 10000)) WORLD_SIZE=2
    pids=()
    for rank in 0 1; do
        RANK=$rank "$JOB" "$1" 1 3>&- &
        pids+=($!)
    done
    for _ in {1..300}; do
        [[ ! $("$BUILD/bin/iccl-report" prof 2>&1) =~ $2 ]] || break
        sleep 0.1
    done
    kill -KILL "${pids[@]}"
    wait "${pids[@]}" || true
}

@test "a killed job keeps its calls, and the report says where it stood" {
    kill_when hang "rank 0 in AllReduce.*rank 1 in no"
    report
    holds '[.ranks[] | [.exited, .unfinished.name]] == [[false, "AllReduce #4"], [false, null]] and
        .ranks[1].calls == 3'
}

@test "requests that are in flight where a trace ends are named" {
    kill_when strand "rank 0 in RequestWait.*rank 1 in no"
    report
    holds '.ranks[0] | .unfinished.name == "RequestWait for AllReduce #3" and .left_in_flight == 2 and
        [.oldest_in_flight[].name] == ["AllReduce #2", "AllReduce #3"]'
    holds 'any(.summary[]; endswith("traces end: AllReduce #2 (and 1 more) on rank 0."))'
}

@test "a wait for a request is time lost to the rank that posts late" {
    here 2 "$JOB" exposed 1
    report
    holds '.late_ranks == [1] and all(.ranks[]; [.calls, .requests, .request_waits] == [10, 10, 10])'
    holds '.ranks[0] | .hidden_s < .in_flight_s / 2 and .for_late_ranks_s <= .request_wait_s and
        .waiting_s == .request_wait_s'
    holds '[.operations[] | [.kind, .name, .calls, .bytes]] | sort == [["call", "GroupEndAsync", 20, 0],
        ["call", "RequestWait for AllReduce", 20, 0], ["request", "AllReduce", 20, 20 * 1048576]]'
    run -0 cat prof/trace.perfetto.json
    holds '[.traceEvents[] | select(.cat == "request")] | group_by(.id2.local) | length == 20 and
        all(map(.ph) == ["b", "e"] and .[0].ts <= .[1].ts and .[0].args.algorithm != "native")'
}

@test "time in flight that nobody waits for is hidden, and makes no rank late" {
    here 2 "$JOB" hidden 1
    report
    holds '.late_ranks == [] and .hidden_pct > 50 and .hidden_pct <= 100 and
        all(.ranks[]; [.requests, .left_in_flight, .waiting_s, .for_late_ranks_s] == [10, 0, 0, 0])'
    holds 'any(.summary[]; startswith("20 requests had no RequestWait"))'
    "$BUILD/bin/iccl-report" prof | grep -F "hid behind computing"
    grep -qF "Hidden behind computing" prof/report.html
}

@test "a blocking call is not charged with the request that it drives" {
    here 2 "$JOB" beside 10
    report
    holds '[.operations[] | select(.name == "Barrier")] | (map(.calls) | add) == 20 and all(.reducing_s == 0)'
    holds '[.operations[] | select(.kind == "request") | [.calls, .reducing_s > 0]] == [[20, true]]'
}

@test "many requests at once are matched with their ends and waits on other threads" {
    here 2 "$JOB" ahead 1000
    report
    holds 'all(.ranks[]; [.requests, .request_waits, .left_in_flight] == [1000, 1000, 0] and
        .in_flight_s <= .time_s)'
}

@test "MPI's collectives are counted by who ran them, with the reasons" {
    here 2 "$JOB" intercepted 9993
    run -0 "$BUILD/bin/iccl-report" prof
    diff - <(sed -n '/^MPI/,/^Wrote/p' <<<"$output") <<'END'
MPI collectives: libinfiniccl ran 19994 of 20000 (99.9%)
  Calls  Left to MPI because  Function
      4  intercommunicator    MPI_Bcast
      2  <other>              MPI_Igather_c
Wrote prof/report.html
END
    grep -qF "libinfiniccl ran 19994 of 20000 (99.9%)" prof/report.html
    grep -qF '&#60;other&#62;' prof/report.html
    report
    holds '.mpi_collectives | [.calls, .taken, .complete] == [20000, 19994, true] and
        .left[0] == {calls: 4, reason: "intercommunicator", function: "MPI_Bcast"}'
    traces=(prof/*.iccltrace)
    rm "${traces[0]}"
    "$BUILD/bin/iccl-report" prof | grep -F "only the calls in the traces"
    rm -r prof
    "$JOB" calls 10
    run -0 "$BUILD/bin/iccl-report" prof
    [[ $output != *MPI* ]]
}

@test "memory does not grow with the calls, and a trace that cannot grow does not end the job" {
    few=$("$JOB" calls 10000) many=$("$JOB" calls 1000000)
    ((many - few < 2048))
    rm -r prof
    run -0 --separate-stderr prlimit --fsize=8000000 "$JOB" calls 1000000
    [[ $stderr == *"ends here, and the job goes on"* ]]
    report
    holds '.ranks[0].calls | . > 1000 and . < 1000000'
}

@test "a full disk costs the trace and not the job" {
    mkdir prof
    # shellcheck disable=SC2016 # for the inner shell
    run -0 --separate-stderr unshare -rm sh -ec 'mount -t tmpfs -o size=64k none prof; "$0" calls 100000' "$JOB"
    [[ $stderr == *"the job goes on: No space left on device"* ]]
}

@test "the names of ranges stay text, however many and whatever is in them" {
    "$JOB" ranges 600
    report
    holds '[.operations[] | select(.name == "<script>\"\\&").calls] == [1]'
    run -0 cat prof/trace.perfetto.json
    holds '[.traceEvents[] | select(.name | startswith("name "))] | length == 1200 and
        all(.name == "name \(.args.bytes)")'
    grep -qF '&#60;script&#62;' prof/report.html
    run -1 grep -F '<script' prof/report.html
}

@test "a cut trace is read as far as it goes, and a damaged or newer one is named" {
    "$JOB" calls 50000
    whole=$(echo prof/*.iccltrace)
    mv "$whole" trace
    head -c $(($(stat -c %s trace) / 2)) trace >"$whole"
    echo text >prof/other.iccltrace
    { head -c 8 trace && printf '\143' && tail -c +10 trace; } >prof/newer.iccltrace
    report
    holds '(.ranks[0].calls | . > 0 and . < 50000) and (.left_out | length) == 2 and
        (.left_out | map(select(test("newer.iccltrace.*99"))) | length) == 1'
    RANDOM=1
    for _ in {1..20}; do
        head -c 4000 trace >"$whole"
        for _ in 1 2 3; do
            printf '%b' "\\0$(printf %o $((RANDOM % 256)))" |
                dd of="$whole" bs=1 seek=$((RANDOM % 600)) conv=notrunc status=none
        done
        run timeout 60 "$BUILD/bin/iccl-report" prof
        ((status <= 1))
    done
}

@test "a stored trace of format 1 opens whole" {
    mkdir prof
    for rank in 0 1; do
        base64 -d "$SOURCE/tests/profile/format1-rank$rank.base64" >"prof/$rank.iccltrace"
    done
    report
    holds '.late_ranks == [0] and [.ranks[].calls] == [5, 5] and .left_out == [] and
        .hidden_pct == null and all(.notes[]; test("damaged") | not) and
        any(.monitor[]; .name == "Memory: used")'
}

@test "a folder without traces is an error" {
    mkdir prof
    run -1 "$BUILD/bin/iccl-report" prof
    [[ $output == *prof* && ! -e prof/report.html ]]
}
