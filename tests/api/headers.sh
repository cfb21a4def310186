#!/bin/bash
# Each installed header compiles alone as C99 and as C++, with C linkage.
set -euo pipefail
include=${srcdir:?}/include
read -ra cc <<<"${CC:-cc}"
read -ra cxx <<<"${CXX:-c++}"
flags=(-pedantic-errors -Wall -Wextra -Werror -fsyntax-only -I "$include")

compile_each() {
    for header in "$include"/infiniccl/*.h; do
        echo "$* ${header##*/}"
        echo "#include <infiniccl/${header##*/}>" | "$@" "${flags[@]}" -
    done
}

compile_each "${cc[@]}" -std=c99 -x c
if ! command -v "${cxx[0]}" >/dev/null; then
    echo "skipped the C++ half: ${cxx[0]} is not installed"
    exit 77
fi
compile_each "${cxx[@]}" -std=c++11 -x c++

# This contradicts the header unless that gave the function C linkage too.
"${cxx[@]}" -x c++ "${flags[@]}" - <<'END'
#include <infiniccl/infiniccl.h>
extern "C" infinicclResult_t infinicclFinalize(void);
END
