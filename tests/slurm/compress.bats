#!/usr/bin/env bats
# --iccl-compress between nodes.
# bats file_tags=long
load helpers

setup() {
    need_cluster
    cd "$BATS_TEST_TMPDIR" || return
}

@test "training under int8 reaches the uncompressed loss within 1%, on a third of the bytes" {
    train=(-N 2 -n 2 --iccl-compress-when=always --iccl-log=info "$ICCL_BUILD/examples/train")
    loss() { grep -oP 'loss \K[0-9.]+' <<<"$output" | tail -n 1; }
    run -0 srun "${train[@]}"
    plain=$(loss)
    run -0 srun --iccl-compress=int8 "${train[@]}"
    [[ $(jq -n "$(loss) / $plain - 1 | fabs < 0.01") == true ]]
    [[ $output =~ compressed\ ([0-9]+)\ bytes\ to\ ([0-9]+) ]]
    ((BASH_REMATCH[2] * 3 < BASH_REMATCH[1]))
}

@test "a lossy codec is refused with deterministic mode" {
    run ! srun -N 2 --iccl-compress=abs:1e-3 --iccl-deterministic=yes "$ICCL_BUILD/examples/all_reduce"
    expect_text deterministic
    expect_text abs:0.001
}

@test "shards of two parcels keep the bound and the same bits, in both forms and at rest" {
    for when in everywhere auto; do
        run -0 srun -N 2 -n 2 --iccl-compress-when=$when "$ICCL_BUILD/bin/iccl-bench" all_reduce \
            --compress rel:1e-3,lossless --sizes 1028K,3M -n 3 -w 3 --batches 1 --json
        grep -v '^iccl: ' <<<"$output" | jq -e '[.rows[].out_of_place.wrong] == [0, 0, 0, 0]'
    done
}
