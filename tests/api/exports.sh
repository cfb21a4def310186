#!/bin/bash
# The version script lists exactly the functions that the headers declare, and the library
# exports exactly those, each under the version that brought it.
set -euo pipefail
read -ra cc <<<"${CC:-cc}"

declared=$({
    "${cc[@]}" -E -P "${srcdir:?}/include/infiniccl/infiniccl.h" |
        grep -oE '\binfiniccl[A-Za-z0-9]+ *\(' | tr -d ' ('
    printf '%s\n' MPI_Init MPI_Init_thread # see pmix/mpi/init.c
    echo iccl_comm_make_subset             # see lib/subset.h
    printf '%s\n' iccl_foreign_{error,follow_stream,load_runtime,mute}
} | sort)
listed=$(sed -nE 's/^ +([^ *]+);$/\1/p' "$srcdir/lib/libinfiniccl.map" | sort)
exported=$(nm -D --defined-only .libs/libinfiniccl.so |
    awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)

diff -u --label declared --label libinfiniccl.map <(echo "$declared") <(echo "$listed")
diff -u --label declared --label libinfiniccl.so <(echo "$declared") <(echo "$exported")

# A function that is added to a released version lets its programs start with a library that lacks it.
versioned=$(nm -D --defined-only .libs/libinfiniccl.so)
[[ $(grep -c '@@INFINICCL_0\.2$' <<<"$versioned") == 47 ]]
for name in CommSetName GroupEndAsync MarkStep Request{Wait,Test,Notify}; do
    grep " infiniccl$name@@INFINICCL_0\.3$" <<<"$versioned"
done
