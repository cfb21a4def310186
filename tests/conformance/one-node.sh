#!/bin/bash
# The suite on one node. Sanitized builds put --quick in CONFORMANCE_FLAGS.
set -eux
read -ra flags <<<"${CONFORMANCE_FLAGS:-}"
suite=tests/conformance/conformance

$suite --quick
$suite --processes 2 "${flags[@]}"
$suite --threads 4 "${flags[@]}"
$suite --threads 2 --quick --seed 2 --memory device
$suite --processes 3 --quick --seed 3 --memory mixed --vendor-arithmetic
$suite --processes 5 --quick --seed 4
$suite --threads 8 --quick --seed 5
