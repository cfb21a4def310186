#!/bin/bash
# The version is configure.ac's. These are the files that must spell it out too.
set -euo pipefail
cd "${srcdir:?}"
version=$(sed -nE 's/^AC_INIT\([^,]*, \[([0-9.]+)\].*/\1/p' configure.ac) status=0

agrees() { # FILE SED-SCRIPT
    local found
    found=$(sed -nE "$2" "$1" | paste -sd.)
    [[ $found == "${version:?}" ]] || { echo "$1 has '$found', not $version" && status=1; }
}

agrees include/infiniccl/infiniccl.h 's/^#define INFINICCL_(MAJOR|MINOR|PATCH) //p'
agrees contrib/debian/changelog '1s/.*\((.*)-.*\).*/\1/p'
agrees contrib/infiniccl.spec 's/^Version: *//p'
for script in contrib/minicluster examples/run; do
    agrees "$script" 's/^readonly VERSION=([^ ]*).*/\1/p'
done
exit "$status"
