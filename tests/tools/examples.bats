#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets stderr
load helpers

setup() {
    stay_on_loopback
}

@test "every example passes, alone and on 3 ranks" {
    for example in "${EXAMPLES[@]}"; do
        run -0 "$BUILD/examples/$example"
        [[ $output == "$example on 1 rank: OK" ]]
        run -0 --separate-stderr ranks 3 "$BUILD/examples/$example"
        [[ $output == "$example on 3 ranks: OK" ]]
    done
}

@test "every example fails on one wrong bit on the last rank" {
    for example in "${EXAMPLES[@]}"; do
        [[ $example != survive ]] || continue # its ranks share their sums, wrong or right
        if [[ $example == overlap ]]; then damage request 1; else damage bit 1; fi
        run -1 ranks 2 "${DAMAGED[@]}" "$BUILD/examples/$example"
        [[ $output == *"$example: rank 1 has 1 wrong"* && $output != *": OK"* ]]
    done
}
