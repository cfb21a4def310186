#!/bin/bash
# Which build of a vendor's library a job gets, and which GPUs count as one.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
# shellcheck source=tests/ccl/ranks.bash
source "$(dirname "$0")/ranks.bash"

become() { use_standin "$1" 2; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

says() { # STATUS TEXT ASSIGNMENT...
    local output status=0
    output=$(ICCL_LOG=info ranks 'nvidia nvidia' env "${@:3}" "${PROGRAM:-tests/ccl/rank}" sum 1 2>&1) ||
        status=$?
    [[ $status == "$1" && $output == *"$2"* ]] && return
    printf 'expected status %s and: %s\ngot %s and: %s\n' "$1" "$2" "$status" "$output"
    return 1
}

sdk=$(standin_root nvidia)/lib64
mkdir "$scratch"/{module,program}
cp "$sdk/libnccl.so.2" "$scratch/module"
cp "$sdk/libnccl.so.2" "$scratch/program"
path=LD_LIBRARY_PATH=/nowhere::$scratch/module${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

echo "The library that is loaded, then the user's path, then the one beside the runtime"
says 0 "from $sdk/libnccl.so.2"
says 0 "from $scratch/module/libnccl.so.2" "$path"
says 0 "from $scratch/program/libnccl.so.2" "$path" LD_PRELOAD="$sdk/libcudart.so.13 $scratch/program/libnccl.so.2" \
    ASAN_OPTIONS=verify_asan_link_order=0

echo "MIG instances of one GPU are told apart, where NCCL does so too"
says 0 "on the nccl backend" STANDIN_MIG=1 STANDIN_CCL_VERSION=23007
says 0 "on the native backend" STANDIN_MIG=1
says 1 "ranks 0 and 1 have MIG instances of GPU" STANDIN_MIG=1 ICCL_BACKEND=nccl
