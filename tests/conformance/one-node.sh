#!/bin/bash
# The suite on one node. Sanitized builds, which are many times slower, stop after the first runs.
set -eux
suite=tests/conformance/conformance

$suite --quick
$suite --threads 3 --quick --seed 2
$suite --processes 2 --quick --seed 3 --memory device
$suite --processes 2 --quick repeats
[[ -z ${SANITIZED:-} ]] || exit 0

$suite --processes 2
$suite --threads 4
$suite --processes 3 --quick --seed 4 --memory mixed --vendor-arithmetic
$suite --processes 5 --quick --seed 5
$suite --threads 8 --quick --seed 6
