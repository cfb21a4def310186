#!/bin/bash
# Compression and deterministic mode with our kernels, on stand-ins.
set -euo pipefail
# shellcheck source=tests/gpu/standins.bash
source "$(dirname "$0")/standins.bash"
need_kernels

suite() { # BACKEND 'VENDOR...' OPTION...
    echo "${ICCL_COMPRESS-} $*"
    ICCL_COMPRESS_WHEN=always ICCL_BACKEND=$1 ranks "$2" tests/conformance/conformance \
        --vendor-arithmetic --quick "${@:3}" &>"$log" || { status=1 && grep -v '^iccl: error' "$log"; }
}

two='nvidia@a nvidia@b' uneven='nvidia@a nvidia@b nvidia@a nvidia@c' even="$two $two"
mixed='nvidia@a cpu@b nvidia@a amd@c'
suite nccl "$uneven" --memory mixed bounded quantised
suite hybrid "$mixed" --memory mixed bounded quantised
ICCL_COMPRESS=int8 cases nccl "$two" abort_sum grouped_on_some
STANDIN_SERIAL=1 ICCL_COMPRESS=int8 cases nccl "$two" requests_in_order
NCCL_COMM_BLOCKING=1 ICCL_COMPRESS=rel:1e-3 cases nccl "$uneven" two_communicators
STANDIN_FLIP=1 ICCL_COMPRESS=rel:1e-3 cases nccl "$two" damaged
[[ -z ${SANITIZED:-} ]] || exit "$status"

suite nccl "$even" --memory device --seed 2 bounded quantised
ICCL_COMPRESS=abs:0.5 suite nccl "$two" --memory device launched_codec
ICCL_COMPRESS=lossless suite nccl "$even" --memory mixed
ICCL_DETERMINISTIC=yes suite nccl 'nvidia nvidia nvidia' --memory mixed --seed 2
cases nccl 'nvidia nvidia nvidia' {graph,long}_ordered ordered_on_host message_across_reduce
cases nccl "$even" first_call_after_option

ICCL_COMPRESS=int8 cases nccl "$uneven" long_sum never_blocks per_thread_stream mismatch_count
ICCL_COMPRESS=int8 cases nccl "$two" graph_replay time_out_sum
ICCL_COMPRESS=rel:1e-3 cases nccl "$two nvidia@a" long_others request_behind_gate grouped_on_some
ICCL_COMPRESS=rel:1e-3 cases nccl "$two" abort_sum graph_replay
grep 'does not apply to calls in a graph' "$log" || status=1
ICCL_COMPRESS=rel:1e-3 ICCL_COMPRESS_WHEN=always cases hybrid "$mixed" long_sum never_blocks
STANDIN_FLIP=1 ICCL_COMPRESS=int8 cases nccl "$two" damaged

echo "With one queue for all streams, and a short one"
for codec in int8 rel:1e-3; do
    STANDIN_SERIAL=1 STANDIN_QUEUE=64 ICCL_COMPRESS=$codec cases nccl "$two" \
        free_behind_{call,request} call_after_request
done

# Sets what both ranks' library has sent, their sockets have received, and they have copied to the
# host, in thousandths of their two buffers. To connect takes 7 on the sockets.
count() { # CODEC BACKEND 'VENDOR...'
    : >"$report"
    STANDIN_REPORT=$report ICCL_COMPRESS=$1 ICCL_COMPRESS_WHEN=always cases "$2" "$3" traffic
    share() { cat "$report" "$log" | grep -oP "\b$1=\K\d+" | awk '{ n += $1 } END { print int(n / 10400) }'; }
    sent=$(share sent) sockets=$(share sockets) to_host=$(share to_host)
    echo "sent=$sent sockets=$sockets to_host=$to_host"
}
expect() { (($1)) || { echo "failed: $1" && status=1; }; }

echo "The traffic falls by the codec's ratio, and the data stays on the GPU"
while read -r codec least most; do
    count "$codec" nccl "$two"
    expect "sent >= $least && sent <= $most && sockets < 10 && to_host == 0"
done <<'END'
none 1000 1000
int8 266 268
int4 141 143
rel:1e-3 40 100
lossless 780 810
END
count none hybrid 'nvidia@a cpu@b'
expect 'sockets >= 1000 && to_host >= 500'
count int8 hybrid 'nvidia@a cpu@b'
expect 'sockets >= 266 && sockets <= 280 && to_host == 0'
ICCL_DETERMINISTIC=yes count none nccl "$two"
expect 'sent == 1000 && sockets < 10 && to_host == 0'

echo "Without kernels, it goes through the hosts"
through_hosts='sent == 0 && sockets >= 266 && sockets <= 280 && to_host == 1000'
count int8 rccl 'amd@a amd@b'
expect "$through_hosts"
ICCL_KERNELS=no count int8 nccl "$two"
expect "$through_hosts"
count int8 nccl 'nvidia@a nvidia@old'
expect "$through_hosts"
grep 'warning: rank 1 on old lacks our GPU kernels.*no kernel image' "$log" || status=1
exit "$status"
