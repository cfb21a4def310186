#!/bin/bash
# The suite on pretended nodes, with UCX over loopback between them.
set -eux
read -ra flags <<<"${CONFORMANCE_FLAGS:-}"
suite=tests/conformance/conformance

$suite --nodes 2,2 "${flags[@]}"
$suite --nodes 1,1,1 --quick --seed 2
$suite --nodes 2,1,3 --quick --seed 3
$suite --nodes 3,2 --cyclic --quick --seed 4
