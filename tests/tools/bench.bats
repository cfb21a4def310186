#!/usr/bin/env bats
# iccl-bench COLLECTIVE
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # bats sets stderr; jq has its own variables
load helpers

setup() {
    stay_on_loopback
}

@test "every collective is right for every type, op and root, alone and on 3 ranks" {
    local -A rows=([all_reduce]=70 [reduce_scatter]=70 [reduce]=210 [broadcast]=42 [gather]=42
        [scatter]=42 [all_gather]=14 [all_to_all]=14 [sendrecv]=14)
    for collective in "${COLLECTIVES[@]}"; do
        command=("$BENCH" "$collective" --sizes "0,5000" -d all -o all -r all -n 1 -w 0 --json)
        run -0 --separate-stderr "${command[@]}"
        holds '.ranks == 1 and .wrong == 0'
        run -0 --separate-stderr ranks 3 "${command[@]}"
        holds ".format == 1 and .ranks == 3 and .wrong == 0 and (.rows | length) == 2 * ${rows[$collective]}"
    done
}

@test "the bitwise ops are right on the integer types, and refused on the others" {
    for case in band:exact bor:bits bxor:exact; do
        run -0 --separate-stderr here 3 "$BENCH" all_reduce --sizes 5000 -d all -o "${case%:*}" \
            --pattern "${case#*:}" -n 1 -w 0 --json
        holds ".wrong == 0 and (.rows | length == 8 and all(.redop == \"${case%:*}\"))"
    done
    refuses "needs an integer type" all_reduce -o bxor
}

@test "the table has the columns and the footer of nccl-tests" {
    run -0 --separate-stderr ranks 2 "$BENCH" alltoall -b 8 -e 1M -f 32 -g 1 -n 2
    grep -E '^# +size +count +type +redop +root( +time +algbw +busbw +#wrong){2}$' <<<"$output"
    [[ $(awk '!/^#/ { print NF, $1, $2, $3, $4, $5, $9, $13 }' <<<"$output") == "\
13 8 1 float none -1 0 0
13 256 32 float none -1 0 0
13 8192 1024 float none -1 0 0
13 262144 32768 float none -1 0 0" ]]
    grep -x '# Out of bounds values : 0 OK' <<<"$output"
    grep -E '^# Avg bus bandwidth +: [0-9.]+$' <<<"$output"
}

@test "bandwidth follows the size, the time and the rank count" {
    for pair in all_reduce:4/3 reduce_scatter:2/3 gather:2/3 broadcast:1; do
        run -0 --separate-stderr ranks 3 "$BENCH" "${pair%:*}" --sizes 600000 -n 2 --json
        holds ".rows[0].out_of_place | (.algbw * .time_us / 600 - 1 | fabs) < 1e-4 and
            (.busbw / .algbw - ${pair#*:} | fabs) < 1e-4"
    done
}

@test "one wrong bit on a rank other than 0 fails every collective" {
    damage bit 2
    for collective in "${COLLECTIVES[@]}"; do
        run -1 --separate-stderr ranks 3 "${DAMAGED[@]}" "$BENCH" "$collective" --sizes 600K -r 2 -n 1
        [[ $output =~ "Out of bounds values : "[12]" FAILED" ]]
        [[ $stderr == *"rank 2 has 1 wrong after $collective of 614400 bytes of float"* ]]
    done
}

@test "a NaN, a wrong bit or an unwritten element is caught for every type and op" {
    for how in nan bit stale; do
        damage "$how" 1
        # Open MPI 5's mpirun may drop the rest of a long output when a rank fails.
        run -1 --separate-stderr here 2 "${DAMAGED[@]}" "$BENCH" all_reduce --sizes 4K -d all \
            -o all -n 1 --json
        types='half|float|double|f8'
        [[ $how == nan ]] || types='^(?!uint8)'
        holds "[.rows[] | select(.type | test(\"$types\")) | .out_of_place.wrong] | unique == [1]"
    done
}

@test "-c repeats the check, and -c 0 does not claim one" {
    damage bit 0
    run -1 --separate-stderr "${DAMAGED[@]}" "$BENCH" all_reduce --sizes 1K -c 3 --json
    holds '.wrong == 6'
    run -0 "${DAMAGED[@]}" "$BENCH" all_reduce --sizes 1K -c 0
    [[ $output == *"Out of bounds values : N/A"* ]]
}

@test "the time is that of the slowest rank" {
    damage slow 1
    run -0 --separate-stderr ranks 2 "${DAMAGED[@]}" "$BENCH" broadcast --sizes 64 -n 1 -w 0 --json
    holds '.rows[0].out_of_place.time_us >= 20000'
}

@test "no barrier lies between the timed calls" {
    damage trace 0
    run -0 --separate-stderr "${DAMAGED[@]}" "$BENCH" broadcast --sizes 64 -w 1 -n 3 -c 0
    [[ $(sed -n 's/^trace: //p' <<<"$stderr" | xargs) == "root0 barrier root0 root0 root0 "* ]]
}

@test "a CPU rank uses host memory unless told otherwise" {
    run -0 "$BENCH" all_gather --sizes 1K --json
    holds '.memory == "host"'
    run -0 --separate-stderr ranks 2 "$BENCH" all_gather --sizes 1M --memory device -n 1 --json
    holds '.memory == "device" and .wrong == 0'
}

@test "sizes step or multiply, and names may be the API's" {
    run -0 "$BENCH" reduce -b 1k -e 3K -i 1024 -d Float16 -o MAX --json
    holds '[.rows[] | [.size, .type, .redop]] == [(1024, 2048, 3072) | [., "half", "max"]]'
    run -0 "$BENCH" reduce -b 0 -e 4 -f 2 -d int8 --json
    holds '[.rows[].size] == [0, 1, 2, 4]'
}

@test "a mistake is refused with its cause" {
    refuses "name a collective"
    refuses "use one of: all_reduce, all_gather" allreduce
    refuses "use one of: int8" all_reduce -d real
    refuses "use one of: sum, prod" all_reduce -o mean
    refuses "'1X' is not a size" all_reduce -b 1X
    refuses "'-1' is not a size" all_reduce -b -1
    refuses "'' is not a size" all_reduce --sizes 1K,,2K
    refuses "is not a size" all_reduce -e 99999999999999999999G
    refuses "above the last" all_reduce -b 2M -e 1M
    refuses "step must be above 0" all_reduce -i 0
    refuses "more than 16384 sizes" all_reduce -b 1 -e 1G -i 1
    refuses "not both" all_reduce --sizes 8 -f 2
    refuses "--iters: '0'" all_reduce -n 0
    refuses "a task for each" all_reduce -g 8
    refuses "no rank 1" broadcast -r 1
    refuses "'--in-place'" all_reduce --in-place
    refuses "'8' is not a flag" all_reduce 8
    run -1 "$BENCH" all_reduce --sizes 1024G --memory host
    [[ $output == *"smaller size"* ]]
}

@test "output that cannot be written is a failure" {
    run -1 bash -c '"$0" all_reduce --sizes 8 >/dev/full' "$BENCH"
}

@test "the manual has every flag of --help" {
    run -0 "$BENCH" --version
    [[ $output =~ ^iccl-bench\ [0-9.]+$ ]]
    run -0 "$BENCH" --help
    mapfile -t flags < <(grep -oE -- '--[a-z_-]+' <<<"$output" | sort -u)
    ((${#flags[@]} > 15))
    for flag in "${flags[@]}"; do
        grep -qF -- "${flag//-/\\-}" "$SOURCE/docs/man/iccl-bench.1" || { echo "$flag" && false; }
    done
}
