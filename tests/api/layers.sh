#!/bin/bash
# The shape of the source tree: includes point one way, and a struct's name is used once.
set -euo pipefail
cd "$(dirname "$0")/../.."
folders=(backends common contrib devices examples lib pmix spank tools)
status=0

complain() {
    echo "$*"
    status=1
}

# A folder may include its own headers and those of lower layers.
declare -A layer=([infiniccl]=0 [common]=1 [devices]=2 [pmix]=3 [backends]=4 [lib]=5
    [tools]=6 [contrib]=6 [examples]=6 [spank]=7 [tests]=7)

allowed() { # FILE HEADER
    local from=${1%%/*} to=${2%%/*}
    case $from in
    spank) [[ $to == spank ]] || ((layer[$to] <= layer[common])) ;;
    examples) [[ $to == infiniccl ]] ;; # users copy them, and have only the installed headers
    *) ((layer[$to] <= layer[$from])) ;;
    esac
}

# Lines of FILE HEADER. A header without a folder is config.h or an example's own.
includes=$(grep -r --include='*.[ch]' -oP '^# *include "\K[^"]*/[^"]*' "${folders[@]}" | tr : ' ')
(($(wc -l <<<"$includes") > 100))
while read -r file header; do
    if [[ ! ${layer[${header%%/*}]-} ]] || ! allowed "$file" "$header"; then
        complain "$file may not include $header"
    fi
done <<<"$includes"

# x.c and x.h count as one.
sed -E 's/\.[ch]( |$)/\1/g' <<<"$includes" | tsort >/dev/null ||
    complain "these files include each other in a circle"

definitions=$(grep -r --include='*.[ch]' --exclude-dir=examples -oP \
    '\b(struct|union) +(__attribute__\(\(.*?\)\) +)?\K\w+(?= *\{)' "${folders[@]}" include)
for name in $(cut -d: -f2 <<<"$definitions" | sort | uniq -d); do
    complain "struct $name is defined in $(sed -n "s/:$name\$//p" <<<"$definitions" | xargs)"
done
exit "$status"
