#!/usr/bin/env bats
# iccl-bench COLLECTIVE: other data, codecs and error metrics, and more than the mean time.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # bats sets stderr; jq has its own variables
load helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    # Debian's NumPy serves only Debian's Python.
    /usr/bin/python3 "$SOURCE/tests/tools/fields.py"
}

setup() {
    stay_on_loopback
    cd "$BATS_FILE_TMPDIR" || return
}

ONCE=(-n 1 -w 0 --batches 1)

# agrees CASE FLAGS...: on outputs that were made coarse, each metric is NumPy's to 8 digits.
agrees() {
    damage coarse 0
    run -0 --separate-stderr here 3 "${DAMAGED[@]}" "$BENCH" reduce_scatter "${ONCE[@]}" --json \
        --compress abs:100 "${@:2}"
    holds "$(jq ".$1" expected.json)"' as $numpy | .rows[0] | .size == 12000 and
        (.out_of_place.error | keys == ($numpy | keys) and
            all(to_entries[]; (.value / $numpy[.key] - 1 | fabs) < 1e-8))'
}

@test "the metrics of all ranks agree with NumPy's, for each kind of file" {
    agrees parts --data field.npy
    agrees parts --data big.npy
    agrees parts --data v2.npy -d float
    agrees parts --data field.f32
    agrees parts --data field.gtx --data-header 40 --data-order big
    agrees parts --data ranks
}

@test "ranks start at a step from each other, or at listed offsets" {
    agrees step --data field.npy --data-offsets 400 --sizes 12000
    agrees listed --data field.f32 --data-offsets 16000,0,100 --sizes 12000
}

@test "a short, empty or wrongly typed file is refused with its cause" {
    : >empty.f32
    head -c 2000 field.npy >cut.npy
    head -c 40 field.npy >stump.npy
    head -c 1001 field.f32 >odd.f32
    cp field.f32 raw.npy
    refuses "field.f32 is too short: it has 36000 bytes" all_reduce --data field.f32 --sizes 8,36004
    refuses "cut.npy is cut short: its header promises 9000 elements" all_reduce --data cut.npy
    refuses "stump.npy has a damaged .npy header" all_reduce --data stump.npy
    refuses "empty.f32 is empty" all_reduce --data empty.f32
    refuses "none.npy holds an empty array" all_reduce --data none.npy
    refuses "nothing after a header of 36000" all_reduce --data field.f32 --data-header 36000
    refuses "holds double, but the type asked for is float" all_reduce --data double.npy -d float
    refuses "NumPy's type '<c8'" all_reduce --data complex.npy
    refuses "NumPy's type [('x'" all_reduce --data records.npy
    refuses "not a whole number of float elements" all_reduce --data odd.f32
    refuses "text.csv is text" all_reduce --data text.csv
    refuses "archive.npz is an archive" all_reduce --data archive.npz
    refuses "does not start as a .npy file" all_reduce --data raw.npy
    refuses "describes itself" all_reduce --data field.npy --data-order big
    refuses "cannot read absent: No such file" all_reduce --data absent
    refuses "not a regular file" all_reduce --data /dev/zero
    refuses "2 values for 1 ranks" all_reduce --data field.npy --data-offsets 0,4
    refuses "6 bytes is not a whole number" all_reduce --data field.npy --data-offsets 6
    refuses "name it with --data" all_reduce --data-header 40
}

@test "a fault in another rank's data stops all ranks with one message" {
    run -2 here 2 "$BENCH" all_reduce --data field.npy --sizes 20000
    [[ $(grep -c 'rank 1 needs 20000 from offset 20000' <<<"$output") == 1 ]]
    run -2 here 4 "$BENCH" all_reduce --data ranks
    [[ $output == *"ranks has no file for rank 3"* ]]
    cp -r ranks mixed
    cp double.npy mixed/t7_rank2.npy
    run -2 here 3 "$BENCH" all_reduce --data mixed
    [[ $output == *"holds double, but the file of rank 0 holds float"* ]]
    cp field.npy mixed/t8_rank2.npy
    run -2 here 3 "$BENCH" all_reduce --data mixed
    [[ $output == *"would be the file of rank 2"* ]]
}

@test "the reference suits every type and op, also on random bits" {
    for pair in all_reduce:smooth reduce_scatter_v:bits reduce:noise all_to_all_v:bits gather:zeros; do
        run -0 --separate-stderr here 3 "$BENCH" "${pair%:*}" --pattern "${pair#*:}" --sizes 0,2400 \
            -d all -o all -r 1 "${ONCE[@]}" --json
        holds ".wrong == 0 and .data == \"${pair#*:}\" and all(.rows[]; .in_place == null)"
    done
}

@test "an error passes within the codec's bound and fails beyond it" {
    damage big 1
    run -1 --separate-stderr here 2 "${DAMAGED[@]}" "$BENCH" reduce_scatter --data field.npy \
        --compress none,lossless,abs:0.9,abs:1.1,rel:1e-4,rel:1e-2,int8 "${ONCE[@]}" --json
    holds '[.rows[].out_of_place | .wrong] == [1, 1, 1, 0, 1, 0, 0] and
        all(.rows[].out_of_place.error.max_abs; . == 1)'
    [[ $stderr == *"rank 1 has 1 wrong"*"under abs:0.9, which allows an error of 0.9"* ]]
}

@test "no codec excuses a NaN, an unwritten element, or ranks that differ" {
    for how in nan:reduce_scatter stale:all_gather bit:all_reduce; do
        damage "${how%:*}" 1
        run -1 --separate-stderr here 2 "${DAMAGED[@]}" "$BENCH" "${how#*:}" --sizes 4K \
            --compress abs:1,int4 "${ONCE[@]}" --json
        holds '[.rows[].out_of_place.wrong] == [1, 1]'
    done
}

@test "each value of a setting reaches the library, and gets its ratio to the first" {
    export ICCL_COMPRESS_WHEN=everywhere
    run -0 --separate-stderr here 2 "$BENCH" all_reduce --sizes 512K --compress none,abs:0.5,rel:1e-5 \
        -n 1 --json
    holds '.data == "smooth" and .batches == 5 and [.rows[].codec] == ["none", "abs:0.5", "rel:1e-5"] and
        ([.rows[].out_of_place] | .[0] as $first | $first.error.max_abs < 1e-4 and
            all(.[1:][]; .error.max_abs > .bound / 10 and .error.max_abs <= .bound) and
            all(.[]; (.speedup * .time_us / $first.time_us - 1 | fabs) < 1e-6))'
    run -0 "$BENCH" all_reduce --sizes 8 --vary deterministic=no,yes
    [[ $(awk '!/^#/ { print $5, $6 }' <<<"$output" | xargs) == "no out no in yes out yes in" ]]
    refuses "the library refused compress=rel" all_reduce --compress none,rel
    refuses "only one setting" all_reduce --compress none --vary deterministic=yes
}

@test "a codec is measured on every collective, whether it comes from the flag or the launcher" {
    export ICCL_COMPRESS_WHEN=everywhere
    approximated='.wrong == 0 and .rows[0].out_of_place.error.max_abs > 0.05'
    run -0 --separate-stderr here 2 "$BENCH" broadcast --sizes 64K --compress abs:0.5 "${ONCE[@]}" --json
    holds "$approximated"
    ICCL_COMPRESS=abs:0.5 run -0 --separate-stderr here 2 "$BENCH" broadcast --sizes 64K "${ONCE[@]}" --json
    holds "$approximated"
}

@test "the variable-count collectives, ping-pong and the barrier are right on 3 ranks" {
    for name in all_gather_v reduce_scatter_v all_to_all_v gather_v scatter_v ping_pong barrier; do
        run -0 --separate-stderr here 3 "$BENCH" "$name" --sizes 0,12,200K -r 2 "${ONCE[@]}" --json
        holds '.wrong == 0 and .rows[-1].size == (if .collective == "barrier" then 0 else 204800 -
            (if .collective == "ping_pong" then 0 else 8 end) end)'
    done
    damage bit 1
    run -1 here 2 "${DAMAGED[@]}" "$BENCH" ping_pong --sizes 1K "${ONCE[@]}"
    refuses "at least two ranks" ping_pong
}

@test "--stats shows the slowest rank's calls, and ping-pong's time is one way" {
    damage slow 1
    run -0 --separate-stderr here 2 "${DAMAGED[@]}" "$BENCH" broadcast --sizes 64 -n 2 -w 0 -c 0 --stats --json
    holds '.rows[0].out_of_place | .min_us >= 20000 and .min_us <= .time_us and .time_us <= .max_us and
        .p99_us == .max_us'
    run -0 --separate-stderr here 2 "${DAMAGED[@]}" "$BENCH" ping_pong --sizes 64 -n 10 -w 0 -c 0 --stats --json
    holds '.rows[0].out_of_place.min_us | . >= 10000 and . < 20000'
}

@test "--overlap times a request, the computing and both" {
    for call in all_reduce sendrecv; do
        run -0 --separate-stderr here 2 "$BENCH" "$call" --sizes 64K -n 1 -w 0 --overlap --json
        holds '.wrong == 0 and (.rows[0].out_of_place.overlap | .call_us > 0 and .compute_us > 0 and .both_us > 0 and
            (((.call_us + .compute_us - .both_us) / ([.call_us, .compute_us] | min) | [., 0] | max | [., 1] | min)
                * 100 - .overlap_pct | fabs) < 0.01)'
    done
}

@test "--overlap checks the request's result" {
    damage request 1
    run -0 here 2 "${DAMAGED[@]}" "$BENCH" all_reduce --sizes 64 -n 1 -w 0
    run -1 --separate-stderr here 2 "${DAMAGED[@]}" "$BENCH" all_reduce --sizes 64 -n 1 -w 0 --overlap --json
    holds '.rows[0] | .out_of_place.wrong == 1 and .in_place.wrong == 1'
}

@test "--load keeps threads running" {
    "$BENCH" barrier --load 3 -n 2000000000 >/dev/null 3>&- &
    for ((i = 0; i < 600; i++)); do
        running=$(cat /proc/$!/task/*/status | grep -c '^State:.R' || true)
        ((running < 4)) || break
        sleep 0.05
    done
    kill $!
    ((running == 4))
}

@test "CSV has the values of JSON, and a file's name stays text" {
    cp field.npy '=a,"b".npy'
    run -0 "$BENCH" reduce --data '=a,"b".npy' --sizes 40,400 --stats --output r.json --csv
    /usr/bin/python3 -c '
import csv, json, sys
lines, rows = list(csv.DictReader(sys.stdin)), json.load(open("r.json"))["rows"]
assert len(lines) == len(rows) == 2
for line, row in zip(lines, rows):
    assert line["data"] == "\x27=a,\"b\".npy" and line["root"] == "0" and line["psnr"] == ""
    assert float(line["p99_us"]) == row["out_of_place"]["p99_us"] and int(line["size"]) == row["size"]
' <<<"$output"
    refuses "must end in .json or .csv" reduce --output r.txt
    refuses "cannot write absent/r.csv" reduce --output absent/r.csv
}

@test "only a terminal gets the progress line" {
    run -0 script -qec "'$BENCH' all_reduce --sizes 8,16" /dev/null </dev/null
    [[ $output == *"[2/2] all_reduce of 16 bytes"* ]]
    run -0 "$BENCH" all_reduce --sizes 8,16
    [[ $output != *"[2/2]"* ]]
}

@test "pairs on one node takes every rank, and names a link that damages data" {
    run -0 --separate-stderr here 3 "$BENCH" pairs --size 64K --batches 1 --min-bandwidth 1e-5 --json
    holds '.passed and [.ends[].rank] == [0, 1, 2] and ([.bandwidth[][] | numbers] | length) == 6'
    run -1 here 2 "$BENCH" pairs --size 64K --batches 1 --min-bandwidth 100000Gbit
    [[ $output == *"Slow is below 1.25e+04 GB/s"*FAILED* ]]
    damage bit 1
    run -1 here 2 "${DAMAGED[@]}" "$BENCH" pairs --size 64K --batches 1
    [[ $output =~ "Data from "[^\ ]*":0 arrived damaged at "[^\ ]*":1" ]]
    refuses "at least two ranks" pairs
    refuses "'fast' is not a bandwidth" pairs --min-bandwidth fast
}

@test "codecs gives both forms of rel, and a fill value widens no bound" {
    /usr/bin/python3 -c 'import numpy as n; n.save("masked.npy", n.r_[n.arange(9001), -1e34].astype("f4"))'
    run -0 --separate-stderr "$BENCH" codecs --data masked.npy --compress rel:1e-3,int8 --batches 1 --json
    holds '.results | map(.codec) == ["rel:1e-3", "rel:1e-3/strong", "int8"] and
        .[0].bound < 9 and .[1].max_abs == .[0].max_abs and .[1].ratio > .[0].ratio'
    run -0 --separate-stderr here 2 "$BENCH" all_reduce --data masked.npy --compress rel:1e-3 "${ONCE[@]}" \
        --sizes 36008 --data-offsets 0 --json
    holds '.rows[0].out_of_place.bound == 9'
}
