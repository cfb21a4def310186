#!/bin/bash
# The suite with UCX between pretended nodes, on its TCP over loopback. tests/rdma has real verbs.
set -eux
suite=tests/conformance/conformance
export ICCL_TRANSPORT=ucx

ICCL_LOG=info $suite --nodes 1,1 --quick barrier 2>&1 | grep 'uses UCX on tcp/lo'
$suite --nodes 2,1 --quick --seed 2
[[ -z ${SANITIZED:-} ]] || exit 0

$suite --nodes 1,1
ICCL_COMPRESS_WHEN=always $suite --nodes 1,1,1 --quick --seed 3 bounded quantised
