#!/usr/bin/env bats
# iccl-bench --tune, and the library's use of its file.
load helpers

setup() {
    stay_on_loopback
    cd "$BATS_TEST_TMPDIR" || return
}

@test "--tune writes every threshold, and a job runs on them" {
    run -0 here 3 "$BENCH" --tune 'my site' --batches 1
    table=$(awk '!/^#/ { print $1 ": " $3 }' <<<"$output")
    [[ $(wc -l <<<"$table") == 7 && $(grep -vE '^(#|$)' 'my site') == "format: 1"$'\n'"$table" ]]
    ICCL_TUNING='my site' run -0 here 3 "$BENCH" all_reduce -b 8 -e 2M -f 8 -n 1 -w 0
    echo 'shards: 1' >>'my site'
    ICCL_TUNING='my site' run ! here 3 "$BENCH" all_reduce --sizes 8
    [[ $output == *"my site:24: 'shards' is unknown"* ]]
}

@test "--tune refuses one rank, and a folder that it cannot write, before it measures" {
    refuses "needs several ranks" --tune
    run -2 here 2 "$BENCH" --tune absent/site
    [[ $output == *"cannot write absent/site"* && $output != *replicate* && ! -e iccl.tuning ]]
}
