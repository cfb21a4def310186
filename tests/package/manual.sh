#!/bin/bash
# The manual agrees with the table of settings and with the headers.
set -euo pipefail
pages=${srcdir:?}/docs/man status=0
read -ra cc <<<"${CC:-cc}"

lacks() { # PAGE WORDS
    echo "docs/$1: the entry of --iccl-$name should say: $2"
    status=1
}

# An option's entry on each line, without markup.
entries=$(sed -n '/^\.SH OPTIONS/,/^\.SH/p' "$pages/iccl.7" |
    sed -E 's/^\.TP/\f/; s/^\.[A-Z]+ ?//; s/\\-/-/g; s/[",]//g' | tr '\n\f' ' \n' | tr -s ' ')
table=$(tests/package/settings)
diff -u --label common/settings --label docs/man/iccl.7 <(cut -d'|' -f1 <<<"$table" | sort) \
    <(sed -nE 's/^ --iccl-([a-z-]+) .*/\1/p' <<<"$entries" | sort)
while IFS='|' read -r name variable default per_comm choices; do
    entry=$(grep -- "^ --iccl-$name " <<<"$entries")
    for words in "$variable" ${default:+"Default: $default"} $choices; do
        [[ $entry == *" $words "* ]] || lacks man/iccl.7 "$words"
    done
    row=$(grep -F -- "| \`--iccl-$name\` |" "$srcdir/docs/slurm.md" || true)
    for words in "$variable" $default $choices; do
        [[ $row == *"\`$words\`"* ]] || lacks slurm.md "$words"
    done
    [[ $per_comm == no || $entry == *"A communicator can change it"* ]] ||
        lacks man/iccl.7 "A communicator can change it."
done <<<"$table"

# Each function is named by one page, which gives it its link, and has its true prototype there.
functions() { grep -oE '\binfiniccl[A-Za-z0-9]+ *\(' | tr -d ' (' | sort; }
declared=$("${cc[@]}" -E -P "$srcdir/include/infiniccl/infiniccl.h" | functions)
synopses=$(sed -sn '/^\.SH SYNOPSIS/,/^\.fi/{/^\./!p}' "$pages"/*.3)
diff -u --label headers --label NAME <(echo "$declared") \
    <(sed -sn '/^\.SH NAME/,/^\\-/p' "$pages"/*.3 | grep -oE 'infiniccl[A-Za-z0-9]+' | sort)
diff -u --label headers --label SYNOPSIS <(echo "$declared") <(functions <<<"$synopses")
"${cc[@]}" -fsyntax-only -I "$srcdir/include" -x c - <<<"$synopses"
exit "$status"
