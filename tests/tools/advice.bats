#!/usr/bin/env bats
# Steps, groups and advice in iccl-report. No time here is measured: see tests/profile/write.py.
load helpers

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

report() {
    output=$("$BUILD/bin/iccl-report" --json prof | jq '.runs[0]')
}

# Unless the options say otherwise, a step has 20 ms of computing and a sum of 80 ms at 1 Gbit/s.
written() { # OPTION...
    python3 -I -S "$SOURCE/tests/profile/write.py" "$@"
    report
}

# near FILTER VALUE: to within 1%.
near() { holds "($1) / $2 - 1 | fabs < 0.01"; }

advises() { holds "[.advice[] | .kind + (.option // \"\")] | join(\" \") == \"$*\""; }

@test "start-up is apart from the steps, and a healthy run gets no advice" {
    written --gbit 100
    advises
    holds '.steps.count == 20 and .late_ranks == [] and .steady.calls == 20'
    near .steps.median_s 0.0208
    near .steady.startup_s 5.022
    holds 'any(.summary[]; startswith("The ranks spent 3.8% of their time in calls"))'
    # The released figures are still those of the whole run.
    holds '.ranks[1].kept_others_s == 5 and .ranks[0].time_s > 5 and .ranks[0].calls == 21'
    run -0 "$BUILD/bin/iccl-report" prof
    [[ $output != *"What to try"* && $(<prof/report.html) != *"What to try"* ]]
    # Neither a fast link that is always busy nor a slow copy inside a node is a slow link.
    written --gbit 100 --before 0 --after 0
    advises
    written --nodes 1
    advises
    near .steady.local_s 1.6
}

@test "a slow link is told from a late rank, and each gets its estimate" {
    written
    advises slow_link--iccl-compress=int8
    near .link_bytes_per_s 125e6
    # 20 ms, 80 ms over 3.75, and 3.35 ms in the codec.
    near '.advice[0].estimate_s' 0.0447
    holds '.late_ranks == [] and (.advice[0] | (.upper_bound | not) and (.text | test("1 Gbit/s.* 80% .*mesh_dp")))'
    text=$(jq -r '.advice[0].text' <<<"$output")
    "$BUILD/bin/iccl-report" prof | grep -F "$text"
    grep -qF "$text" prof/report.html

    written --gbit 100 --late 80
    advises late_rank
    holds '.late_ranks == [1] and (.advice[0] | .rank == 1 and .upper_bound and (.text | test("on n2.*more work")))'
    near '.advice[0].estimate_s' 0.0208

    written --late 100
    advises late_rank slow_link--iccl-compress=int8
    near .link_bytes_per_s 125e6
    near '.ranks[0].steady.late_s' 2
    near '.ranks[0].steady.link_s' 1.6
    holds '.groups | length == 1 and (.[0] | [.name, .size, .nodes, .calls] == ["mesh_dp", 2, 2, 40])'
    near '.groups[0].late_s' 2

    # The other rank's lateness cannot be known without its trace.
    rm prof/1.iccltrace
    report
    advises
}

@test "compression is advised only for the calls that it would touch, and only if it is off" {
    for other in "--type Int32" "--op Max" "--kind AllGather" "--codec 3"; do
        # shellcheck disable=SC2086 # an option and its value
        written $other
        advises slow_link
    done
    holds '.advice[0].text | test("already on")'
    written --type BFloat16
    near '.advice[0].estimate_s' 0.0694
}

@test "requests are advised on by where they lie in the step, with an upper bound" {
    for how in notify wait; do
        written --how $how --calls 4 --bytes 2500000
        advises slow_link--iccl-compress=int8
        holds '.advice[0] | .upper_bound and (.text | test("speed-up of up to 2.4"))'
    done
    written --how notify --gbit 100 --late 80
    advises late_rank
    holds '.late_ranks == [] and .late_posting_ranks == [1] and (.summary[0] | test("Rank 1 on n2 posts"))'
    near .steady.after_last_request_s 0.1
    near '.ranks[0].steady.flight_late_s' 1.6
    # The program computed long after the request, and then also between many that kept up with it.
    written --how notify --late 40 --after 100
    advises
    written --how notify --calls 10 --bytes 1000000 --between 15
    advises
    near .steady.flight_link_s 1.6
}

@test "many small calls are advised on, and a few are not" {
    written --calls 200 --bytes 8
    advises small_calls
    holds '.advice[0].text | test("200 small calls in a step")'
    written --calls 5 --bytes 8 --before 0.1 --after 0.1
    advises
}

@test "a trace of format 2 opens whole, and its start-up ends where the ranks meet" {
    written --version 2 --how wait
    holds '.steps == null and .late_ranks == [] and .groups[0].name == null and
        all(.ranks[]; [.requests, .request_waits, .exited] == [21, 21, true]) and
        all(.notes[]; test("damaged") | not)'
    near .steady.startup_s 5.016
    advises slow_link--iccl-compress=int8
    near '.advice[0].speedup' 2.44
}

@test "a group's name stays text" {
    written --name $'<script>"\\%n\e[2J\xc2\x9b'
    name='<script>"\%n?[2J??'
    [[ $(jq -r '.groups[0].name' <<<"$output") == "$name" ]]
    [[ $(jq -r '[.traceEvents[].args.group // empty] | unique[]' prof/trace.perfetto.json) == "$name" ]]
    [[ $("$BUILD/bin/iccl-report" prof | grep -cF "$name") == 2 ]]
    [[ $(grep -cF '&#60;script&#62;' prof/report.html) == 2 ]]
    run -1 grep -F '<script' prof/report.html
}

@test "a program's steps and names reach the report and the Perfetto file" {
    stay_on_loopback
    here 2 "$BUILD/tests/profile/job" marked 5
    [[ -z $(ls) ]]
    ICCL_PROFILE=prof here 2 "$BUILD/tests/profile/job" marked 5
    report
    holds '.steps.count == 4 and ([.groups[] | [.name, .ranks, .calls]] | sort) ==
        [[null, 2, 8], ["all", 2, 8], ["é" * 47, 2, 16]]'
    run -0 cat prof/trace.perfetto.json
    holds '[.traceEvents[] | select(.cat == "step")] | group_by(.pid) |
        map(map(.name[5:]) | add) == ["12345", "12345"]'
}

@test "a job that compresses on the GPU has its bytes counted, and is not told to compress" {
    # shellcheck disable=SC2016 # for the inner shell
    ICCL_BUILD=$BUILD bash -ec 'source "$1"; has_kernels || exit 77
        CASES=$ICCL_BUILD/tests/gpu/cases ICCL_PROFILE=prof ICCL_COMPRESS=int8 \
            cases nccl "nvidia@a nvidia@b" traffic; exit "$status"' - \
        "$BATS_TEST_DIRNAME/../gpu/standins.bash" ||
        { (($? == 77)) && skip "the GPU's kernels need nvcc, which comes with NVIDIA's hardware"; }
    run -0 "$BUILD/bin/iccl-report" prof
    [[ $output == *"2.65 MiB crossed the network"* && $output != *--iccl-compress* ]]
}
