#!/bin/bash
# Compression, forced on: the error bound at 2 to 9 ranks, and the whole suite under `lossless`.
set -eux
suite=tests/conformance/conformance
export ICCL_NET=lo ICCL_COMPRESS_WHEN=always

$suite --nodes 2,1 --quick bounded quantised
ICCL_COMPRESS=abs:0.5 $suite --nodes 2,1 launched_codec
ICCL_COMPRESS=abs:0.5 ICCL_COMPRESS_CALLS=all $suite --nodes 1,2 launched_codec
ICCL_COMPRESS=lossless $suite --nodes 1,2 --quick --seed 2
[[ -z ${SANITIZED:-} ]] || exit 0

$suite --nodes 1,1 bounded quantised
$suite --nodes 3,1,2 --cyclic --quick --seed 3 bounded quantised
ICCL_COMPRESS=lossless $suite --nodes 1,1,1 --quick --seed 4
ICCL_COMPRESS=lossless ICCL_COMPRESS_WHEN=auto $suite --nodes 2,2 sizes group_ring
for ranks in {3..9}; do
    ICCL_COMPRESS_WHEN=everywhere $suite --processes "$ranks" --quick --seed "$ranks" bounded
done
