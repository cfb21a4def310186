#!/bin/bash
# The suite on pretended machines whose ranks lie in sockets, NUMA nodes and caches.
# Usage: domains.sh [large]; that runs all of it on 64 and 192 ranks, and takes minutes.
set -euo pipefail

# check TOPOLOGY 'RANKS IN EACH DOMAIN AROUND RANK 0' ARGUMENT...
check() {
    echo "$1: ${*:3}"
    log=$(HWLOC_SYNTHETIC=$1 ICCL_LOG=${ICCL_LOG:-info} tests/conformance/conformance "${@:3}" 2>&1) ||
        { grep -v '^iccl: \(info\|debug\)' <<<"$log"; exit 1; }
    diff <(echo "$2") <(sed -n 's/.* have a level for .* with \([0-9]*\) ranks$/\1/p' <<<"$log" |
        awk '!seen[$0]++' | xargs)
    echo "PASS: ${*:3}"
}

# Ranks share each pretended CPU, so that they yield to each other as they must here.
calls=(all_reduce reduce reduce_scatter broadcast all_gather gather scatter all_to_all barrier)
if [[ ${1-} != large ]]; then
    check 'pack:2 [numa] l3:2 pu:1' '4 2' --processes 8 --cpus 4 --quick "${calls[@]}" all_gather_v \
        reduce_scatter_v split
    exit
fi

check 'pack:2 [numa] l3:2 pu:1' '5 3' --processes 9 --cpus 4 --quick
check 'pack:2 [numa] l3:2 pu:1' '4 2' --nodes 8,8 --cpus 4 --quick
check 'pack:2 [numa] pu:1' '2' --processes 4 --cpus 2 repeats
ICCL_LOG=debug check 'pack:2 [numa] pu:1' '' --processes 2 repeats
# Each of the eight collectives has tried all seven ways of copying.
diff <(echo 56) <(sed -n 's/.*: \([A-Za-z]*\) of .* bytes takes .* by /\1 /p' <<<"$log" | sort -u | wc -l)
check 'pack:2 [numa] pu:1' '' --processes 64 --quick
check 'pack:2 [numa] l3:1 pu:16' '32' --processes 64 --cpus 32 --quick --seed 2
export ICCL_TIMEOUT=10m
check 'pack:2 group:4 [numa] l3:3 pu:4' '96 24 8' --processes 192 --cpus 96 --quick --seed 3
check 'pack:2 [numa] pu:1' '' --processes 192 --quick --seed 4 all_gather broadcast all_to_all same_bits
