#!/usr/bin/env bats
# Files of release 0.2 still open whole. profile.bats has its trace.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

OLD=$SOURCE/tests/compat/0.2

setup() {
    stay_on_loopback
    unset "${!SLURM@}"
    cd "$BATS_TEST_TMPDIR" || return
    # These know no cluster, so that no real one is asked.
    mkdir bin
    ln -s /bin/false bin/scontrol
    ln -s /bin/false bin/sinfo
    PATH=$PWD/bin:$BUILD/bin:$PATH
}

has() { # TEXT...
    for text; do
        [[ $output == *"$text"* ]] || { echo "wanted '$text' in: $output" && return 1; }
    done
}

@test "cluster.yaml of release 0.2" {
    unset ICCL_TIMEOUT OMPI_MCA_btl
    run -0 --separate-stderr icclrun -c "$OLD/cluster.yaml" --launcher none \
        printenv WORLD_SIZE TOP BOTH EXPORTED OMPI_MCA_btl ICCL_TIMEOUT ICCL_DETERMINISTIC \
        ICCL_DEVICE ICCL_BUILD_DIR LD_LIBRARY_PATH
    [[ -z $stderr ]]
    has "$(printf '%s\n' 1 top node yes self 5m yes cpu /node/build/cpu /installed/install/cpu/lib)"
    run -0 icclrun -c "$OLD/cluster.yaml" --launcher ompi --dry-run --build true
    has localhost:2 -DNODE=1 /usr/bin/env
}

@test "the tuning file of release 0.2" {
    ICCL_TUNING=$OLD/site.tuning run -0 here 3 "$BUILD/examples/all_reduce"
    [[ $output == "all_reduce on 3 ranks: OK" ]]
}

@test "bench.yaml of release 0.2" {
    touch wrapper.so
    run -0 --separate-stderr "$BENCH" --config "$OLD/bench.yaml" --dry-run
    [[ -z $stderr ]]
    has --nodes=2 --ntasks-per-node=3 --partition=batch --time=30 out/native-all_reduce \
        out/ompi-pairs --minbytes=64 --maxbytes=4M --stepfactor=16 none,rel:1e-3 --datatype=double \
        --op=max --iters=10 --warmup_iters=2 --batches=3 --check=2 --memory=host --overlap --load=1 \
        --min-bandwidth=10Gbit --data=field.raw --data-header=16 --data-order=big \
        --data-offsets=4K --metric=./metric.so UCX_TLS=rc,sm 5m /wrapper.so cpu,mem,net
}

@test "results of release 0.2" {
    run -0 iccl-report --json -o . "$OLD/results"
    holds '.left_out == [] and ([.benchmarks[].kind] | sort) == ["comparison", "pairs", "sweep"]'
    has "1.64 times the speed" "No link in pairs.json is slow" "346 MB/s, for all_reduce of 4 KiB" \
        "566 ns, for all_reduce of 64 B"
    run -0 "$BENCH" compare --json "$OLD/results/compare.json"
    holds '[.cells[].collective] == ["all_reduce", "broadcast"] and (.geomean * 100 | round) == 164'
}

@test "results whose numbers are all in quotes give the same report" {
    mkdir results
    for file in "$OLD"/results/*.json; do jq . "$file" >"results/${file##*/}"; done
    clean=$(iccl-report --json -o . results)
    for file in "$OLD"/results/*.json; do jq '(.. | numbers) |= tostring' "$file" >"results/${file##*/}"; done
    run -0 iccl-report --json -o . results
    holds '.benchmarks | length == 3'
    [[ $output == "$clean" ]]
}
