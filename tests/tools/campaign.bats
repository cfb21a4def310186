#!/usr/bin/env bats
# iccl-bench --init and --config on one machine. tests/slurm/bench.bats has the rest.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # bats sets stderr; the files have their own variables
load helpers

setup() {
    stay_on_loopback
    cd "$BATS_TEST_TMPDIR" || return
}

# sinfo_says STATUS LINE...: stands in for a site's Slurm, which these tests must not reach.
sinfo_says() {
    mkdir -p bin
    printf '%s\n' "${@:2}" >bin/answer
    printf '#!/bin/sh\ncat "%s"\nexit %d\n' "$PWD/bin/answer" "$1" >bin/sinfo
    chmod +x bin/sinfo
    PATH=$PWD/bin:$PATH
}

# refuses_file TEXT LINE...
refuses_file() {
    printf '%s\n' "${@:2}" >bad.yaml
    refuses "$1" --config bad.yaml --dry-run
}

@test "without Slurm, the file of --init runs as it is, clean and then traced" {
    sinfo_says 1 "no controller"
    run -0 "$BENCH" --init
    run -0 "$BENCH" --config bench.yaml
    [[ $(grep '^# \[' <<<"$output" | cut -d' ' -f3- | paste -sd';') == \
        "native-all_reduce;native-all_gather;native-all_reduce, traced;native-all_gather, traced" ]]
    run -0 jq -s . bench-results/*.json
    holds 'length == 2 and all(.[]; .wrong == 0 and .profile == null and .backend == "native" and
        [.rows[].size] == [64, 1024, 16384, 262144, 4194304] and .rows[0].in_place.p99_us > 0)'
    [[ -s bench-results/native-all_gather.csv && -s bench-results/native-all_gather/timing.csv ]]
    compgen -G 'bench-results/native-all_gather/*.iccltrace'

    echo "# mine" >>bench.yaml
    run -1 "$BENCH" --init
    [[ $output == *"left as it is"* && $(tail -n 1 bench.yaml) == "# mine" ]]
}

@test "--init takes the default partition and its GPUs, and its comments are valid keys" {
    sinfo_says 0 "old down 90 64 (null)" "cpu up 50 64 (null)" "gpu* up 1 8 gpu:1" \
        "gpu* up 12 96 gpu:a100:4(S:0-1),shard:8"
    "$BENCH" --init --config gpu.yaml
    run -0 "$BENCH" --config gpu.yaml --sbatch
    for option in nodes=2 ntasks-per-node=4 partition=gpu gpus-per-node=4; do
        grep -x "#SBATCH --$option" <<<"$output"
    done
    touch my_wrapper.so
    sed -E -i -e '/^# pattern/d' -e 's/^( *)# ([a-z_]+: )/\1\2/' gpu.yaml
    run -0 "$BENCH" --config gpu.yaml --dry-run
    [[ $output == *--account=project*UCX_TLS=rc,sm*--data=field.npy*--min-bandwidth=10Gbit* ]]
}

@test "backends, codecs, variables and load reach the ranks, and values stay text" {
    no_leak_check
    echo "nodes: [{ip: localhost, slots: 1}]" >cluster.yaml
    cat >bench.yaml <<'END'
output: out/$(touch run) x
launcher: local
backends: native, OMPI
codecs: [none, "abs:0.5"]
sizes: [512K]
iterations: 1
batches: 1
cpu_load: 1
profile: no
iccl: {compress_when: $WHEN}
env: {UNUSED: "a b; touch run"}
END
    WHEN=everywhere run -0 "$BENCH" --config bench.yaml
    [[ ! -e run ]]
    run -0 jq -s . 'out/$(touch run) x'/*.json
    holds 'map([.backend, .ranks, .load, .data, [.rows[].out_of_place.error.max_abs > 0.01]]) ==
        [["native", 2, 1, "smooth", [false, true]], ["ompi", 2, 1, "smooth", [false]]]'
}

@test "a failed run fails the sweep but not the other runs, and earlier results are kept" {
    printf '%s\n' "launcher: local" "ranks_per_node: 1" "collectives: [ping_pong, reduce]" "sizes: 8" \
        "profile: no" >bench.yaml
    run -1 "$BENCH" --config bench.yaml
    [[ $output == *"failed: auto-ping_pong (status 2)"* && $output == *"1 of 2 runs passed"* ]]
    cp bench-results/auto-reduce.json first
    run -1 "$BENCH" --config bench.yaml
    cmp first bench-results/auto-reduce.json
    [[ -s bench-results.2/auto-reduce.json ]]
}

@test "a file as people type it gives the same commands" {
    printf '%s\n' "launcher: local" "collectives: [all_to_all]" "sizes: [8, 1K]" "cpu_load: 2" \
        "profile: no" >clean.yaml
    printf '\xef\xbb\xbf' >typed.yaml
    printf '%s\r\n' "Launcher: Local" "" "COLLECTIVES: AllToAll" "sizes: 8 , 1K" 'cpu-load: "2"' \
        "profile: False" "codecs:" >>typed.yaml
    run -0 "$BENCH" --config clean.yaml --dry-run
    [[ $output == *"all_to_all --sizes=8 --sizes=1K --load=2"* ]]
    diff - <("$BENCH" --config typed.yaml --dry-run) <<<"$output"
}

@test "a mistake in the file is refused with its line" {
    refuses_file "bad.yaml:2: 'codec' is not a key here; the nearest is 'codecs'" "nodes: 1" "codec: int8"
    refuses_file "bad.yaml:3: backends: " "backends:" "- native" "- mpi"
    refuses_file "bad.yaml:1: codecs: " "codecs: [rel]"
    refuses_file "native is listed twice" "backends: [native, Native]"
    refuses_file "'1X' is not a size" "sizes: {from: 8, to: 1X}"
    refuses_file "may be one number or several" "sizes: 1,024"
    refuses_file "bad.yaml, whose keys become flags: the first size" "sizes: {from: 2K, to: 1K}"
    refuses_file "either --data or --pattern" "data: x" "pattern: bits"
    refuses_file "takes one value, not a list" "type: [float, half]"
    refuses_file "is already on line 1" "cpu_load: 1" "cpu-load: 2"
    refuses_file "cannot find absent.so" "preload: absent.so"
    refuses_file "use the key 'codecs'" "iccl: {compress: int8}"
    refuses_file "reads format 1, not '2'" "format: 2"
    refuses_file "one node without Slurm" "launcher: local" "nodes: 2"
    refuses_file "--init writes one" ""
    refuses "cannot read absent.yaml" --config absent.yaml
}
