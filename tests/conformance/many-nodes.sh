#!/bin/bash
# The suite on pretended nodes, with TCP over loopback between them. Sanitized builds run one layout.
set -eux
suite=tests/conformance/conformance

$suite --nodes 2,1 --quick --seed 2
[[ -z ${SANITIZED:-} ]] || exit 0

$suite --nodes 2,2
$suite --nodes 1,1,1 --quick --seed 3
$suite --nodes 2,1,3 --quick --seed 4
$suite --nodes 3,2 --cyclic --quick --seed 5

# Enough ranks for Bruck's algorithms, and for groups inside a node.
calls=(all_reduce reduce reduce_scatter broadcast all_gather gather scatter all_to_all barrier)
$suite --nodes 1,1,1,1,1,1,1,1,1,2 --quick --seed 6 "${calls[@]}"
$suite --nodes 17,1 --quick --seed 7 "${calls[@]}"
