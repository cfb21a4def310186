#!/bin/bash
# Includes point one way: a folder may include its own headers and those of the layers below it.
set -euo pipefail
cd "$(dirname "$0")/../.."

layer_of() {
    case $1 in
    include/* | infiniccl/* | config.h) echo 0 ;;
    lib/util/*) echo 1 ;;
    lib/settings/* | lib/config/*) echo 2 ;;
    lib/*/*) echo 3 ;;
    pmix/* | devices/*) echo 4 ;;
    backends/*) echo 5 ;;
    lib/*) echo 6 ;;
    *) echo 7 ;;
    esac
}

allowed() { # FILE HEADER
    case $1 in
    spank/*) [[ $2 == spank/* ]] || (($(layer_of "$2") <= 2)) ;;
    examples/*) [[ $2 != */* || $2 == infiniccl/* ]] ;;
    *) [[ $2 != tests/* && $2 != spank/* ]] && (($(layer_of "$2") <= $(layer_of "$1"))) ;;
    esac
}

checked=0 status=0
while IFS=: read -r file line; do
    header=${line#*\"} header=${header%%\"*}
    checked=$((checked + 1))
    allowed "$file" "$header" || { echo "$file may not include $header" && status=1; }
done < <(grep -r --include='*.[ch]' '^#include "' backends devices examples lib pmix spank tools)
((checked > 100))
exit "$status"
