#!/bin/bash
# All that release 0.2 declared and exported is still there, and means the same.
set -euo pipefail
export LC_ALL=C
old=${srcdir:?}/tests/compat/0.2 new=$srcdir/include
read -ra cc <<<"${CC:-cc}"
includes=$(cd "$old" && printf '#include <%s>\n' infiniccl/*.h)

# declarations FOLDER: one a line. A structure's members end in commas, so that it stays whole.
declarations() {
    "${cc[@]}" -E -P -I "$1" -x c - <<<"$includes" | grep -v '^ *#' | tr -s ' \n' ' ' |
        sed -E -e ':again' -e 's/(\{[^{}]*);/\1,/' -e 't again' -e 's/; ?/;\n/g' | grep infiniccl
}

constants() { # FOLDER
    "${cc[@]}" -E -dM -I "$1" -x c - <<<"$includes" | grep -E '^#define INFINICCL_\w+ .' |
        grep -vE 'INFINICCL_(MAJOR|MINOR|PATCH) '
}

kept() { # WHAT OLD NEW
    local lost
    lost=$(comm -23 <(sort <<<"$2") <(sort <<<"$3"))
    [[ $2 && ! $lost ]] || { printf '%s that went or changed:\n%s\n' "$1" "$lost" && exit 1; }
}

kept symbols "$(<"$old/symbols")" \
    "$(nm -D --defined-only .libs/libinfiniccl.so | awk '{ sub(/@@/, "@", $3); print $3 }')"
kept sonames libinfiniccl.so.0 "$(objdump -p .libs/libinfiniccl.so | awk '/SONAME/ { print $2 }')"
kept constants "$(constants "$old")" "$(constants "$new")"
kept structures "$(declarations "$old" | grep -E '^(typedef )?struct')" "$(declarations "$new")"

# The compiler refuses a declaration that contradicts today's. An enumeration may have grown.
{
    echo "$includes"
    declarations "$old" | grep -vE '^(typedef )?(struct|enum)'
    declarations "$old" | grep '^typedef enum' | grep -oE '\w+ = \w+' |
        sed -E -e '/^infinicclNum/s/=/>=/' -e 's/ = / == /' -e 's/.*/_Static_assert(&, "&");/'
} | "${cc[@]}" -std=c11 -Werror -fsyntax-only -I "$new" -x c -
