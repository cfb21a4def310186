#!/usr/bin/env bats
# iccl-bench grid and iccl-bench compare
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # bats sets stderr; jq has its own variables
load helpers

setup() {
    stay_on_loopback
    no_leak_check
    cd "$BATS_TEST_TMPDIR" || return
}

# saved PEER OURS THEIRS OURS THEIRS: the result of a grid of two cells.
saved() {
    jq -n --arg peer "$1" --argjson t "[$2, $3, $4, $5]" '{format: 1, runs: [{
        library: "Ours", peer: $peer, type: "float", in_place: false,
        places: [{host: "a", cpus: "0"}, {host: "a", cpus: "1"}],
        cells: [{collective: "all_reduce", size: 64, iccl_us: $t[0], peer_us: $t[1]},
                {collective: "broadcast", size: 4194304, iccl_us: $t[2], peer_us: $t[3]}]}]}'
}

@test "compare measures the five collectives against both MPIs, bound alike" {
    run -0 --separate-stderr "$BENCH" compare -n 2 --sizes 64,300000 --batches 1 --json
    holds '[.runs[].peer | split(" ")[0]] == ["Open", "MPICH"]'
    holds '[.cells[] | [.collective, .size]] == [
        ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast") | [., 64], [., 300000]]'
    holds '.runs[0].places == .runs[1].places and (.runs[0].places | unique | length) == 2'
    holds '.geomean > 0'
    echo "$output" >both.json
    run -0 "$BENCH" compare both.json
    [[ $output == *"| all_to_all | 300000 B | "* ]]
}

@test "in place and rewritten, another type, and more ranks than CPUs" {
    run -0 --separate-stderr taskset -c 0 "$BENCH" compare -n 3 --mpi ompi --in-place --rewrite -d int64 \
        --sizes 1,24K --batches 1 --json
    holds '.runs | length == 1 and .[0].in_place and .[0].rewrite and .[0].type == "int64"'
    holds '[.cells[].size] == [8, 24576, 24, 24576, 24, 24576, 24, 24576, 8, 24576]'
}

@test "grid runs under a launcher, and rotates the root of a broadcast" {
    damage trace 1
    ranks 2 "${DAMAGED[@]}" "$BENCH" grid --mpi ompi --collectives broadcast --sizes 1M \
        --batches 1 >table 2>trace
    grep '^| broadcast | 1 MiB | ' table
    [[ $(sed -n 's/^trace: //p' trace | head -4 | xargs) == "root0 barrier root0 root1" ]]
}

@test "a wrong value on rank 1 gives no comparison" {
    damage nan 1
    run -1 --separate-stderr "${DAMAGED[@]}" "$BENCH" compare --mpi mpich --sizes 64 --batches 1
    [[ -z $output && $stderr == *"rank 1 has 1 wrong after all_reduce"*"by InfiniCCL"* ]]
}

@test "a launcher of the wrong MPI is noticed" {
    mkdir bin lib
    ln -s "$(pkg-config --variable=libdir mpich)/libmpich.so" lib/libmpich.so.12
    printf '#!/bin/bash\nwhile [[ $1 != -n ]]; do shift; done\nexec "${@:3}"\n' >bin/mpiexec
    chmod +x bin/mpiexec
    run -1 "$BENCH" compare --mpi "mpich:$PWD" --collectives broadcast --sizes 64 --batches 1
    [[ $output == *"did not form one job"* ]]
}

@test "a cell's speed-up is the least of those that the runs measured turn by turn" {
    saved A 1 4 100 900 | jq '.runs[0].cells[0].speedup = 4.5 | .runs[0].cells[1].speedup = 8' >a.json
    saved B 3 5 1 800 | jq '.runs[0].cells[0].speedup = 2 | .runs[0].cells[1].speedup = 700' >b.json
    run -0 "$BENCH" compare a.json b.json --json
    holds '[.cells[] | [.peer, .speedup, .iccl_us]] == [["B", 2, 3], ["A", 8, 100]] and .geomean == 4'
}

@test "in older results it is the fastest peer's time over ours in that peer's run" {
    saved 'A|<b>' 0.5 4 100 900 >a.json
    saved B 1 5 400 200 >b.json
    run -0 "$BENCH" compare a.json b.json --json
    holds '[.cells[] | [.peer, .speedup]] == [["A|<b>", 8], ["B", 0.5]] and .geomean == 2'
    run -0 "$BENCH" compare a.json b.json
    [[ ${lines[1]} == '| Collective | Size | A\|\<b\> | B | Ours | Speed-up |' ]]
    [[ ${lines[3]} == '| all_reduce | 64 B | 4.00 | 5.00 | 0.500 | 8.00 |' ]]
    [[ ${lines[4]} == '| broadcast | 4 MiB | 900 | 200 | 400 | 0.50 |' ]]
    [[ ${lines[5]} == *'geometric mean 2.00, least 0.50.' ]]
}

@test "numbers in quotes or with a point are read as numbers, and a CPU's stays text" {
    saved 5 0.5 4 100 900 >clean.json
    jq '(.. | numbers) |= tostring' clean.json >quoted.json
    jq -c . clean.json | sed 's/"size":64,/"size":64.0,/' >point.json
    grep -q '"size":64.0,' point.json
    run -0 "$BENCH" compare clean.json --json
    holds '.cells[0] | .peer == "5" and .size == 64'
    for file in quoted.json point.json; do
        [[ $("$BENCH" compare $file --json) == "$output" ]]
    done
}

@test "results that are damaged or not comparable are not merged" {
    saved A 1 1 1 1 >a.json
    while IFS=@ read -r edit message; do
        jq "$edit" a.json >b.json
        run -1 "$BENCH" compare a.json b.json
        [[ $output == *b.json*"$message"* ]]
    done <<'END'
.runs[0].places[1].cpus = "0-1"@CPUs
del(.runs[0].places[1])@number of ranks
.runs[0].in_place = true@--in-place
.runs[0].rewrite = true@--rewrite
.runs[0].cells[1].speedup = -1@not above 0
.runs[0].cells[1].size = 8@sizes
.runs[0].cells[1].iccl_us = 0@not above 0
del(.runs[0].peer)@lacks a field
.format = 2@format 1
END
    head -c 50 a.json >cut.json
    run -1 "$BENCH" compare cut.json
    [[ $output == *cut.json:* ]]
    run -1 "$BENCH" compare absent.json
    [[ $output == *"absent.json: No such file"* ]]
}

@test "a mistake is refused before any launch" {
    refuses "needs one --mpi" grid
    refuses "it has: ompi, mpich" compare --mpi ompi --mpi lam
    refuses "MPI has no half" compare -d half
    refuses "MPI has no Float8e4m3" compare -d Float8e4m3
    refuses "not a collective of the grid" compare --collectives all_reduce,gather
    refuses "only flag" compare -n 2 saved.json
    refuses "MPI counts at most" grid --mpi ompi --sizes 8G
    run -1 "$BENCH" compare --mpi "ompi:$PWD"
    [[ $output == *"$PWD/lib has neither"* ]]
}
