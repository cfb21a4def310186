#!/bin/bash
# The cases of this folder on stand-ins, but for those of codecs.sh.
set -euo pipefail
# shellcheck source=tests/gpu/standins.bash
source "$(dirname "$0")/standins.bash"

two='nvidia nvidia' three='nvidia nvidia nvidia' mixed='nvidia cpu amd nvidia'
# Sanitized builds, which are many times slower, run a few.
if [[ -n ${SANITIZED:-} ]]; then
    cases nccl "$two" abort_full time_out_recv mismatch_op graph_refusal
    cases rccl 'amd amd' graph_replay
    cases native "$two" abort_sum exit_after_thread
    cases hybrid 'nvidia cpu' free_behind_call
    exit "$status"
fi

cases nccl "$three" {time_out,abort}_{recv,sum,full} mismatch_{op,count,barrier,message}
cases nccl "$three" time_out_kept local_rank_variable
cases nccl "$two" graph_{replay,refusal,time_out,busy} capture_first never_blocks \
    per_thread_stream {managed,virtual}_memory
cases rccl 'amd amd' graph_{replay,refusal,time_out} never_blocks abort_full
ICCL_DETERMINISTIC=yes cases rccl 'amd amd' graph_staged
cases native "$two" graph_staged never_blocks abort_sum mismatch_count exit_after_{send,thread} \
    shared_default_stream per_thread_stream memcpy_after_call {managed,virtual}_memory
cases native "$three nvidia" failure_is_returned
cases hybrid "$mixed" never_blocks time_out_sum abort_sum mismatch_{op,barrier} message_first
cases hybrid 'nvidia amd' graph_staged
cases nccl "$three nvidia" message_{first,after_others_left,beside_group}

echo "With an NCCL whose communicators must block"
STANDIN_CCL_VERSION=22602 cases nccl "$two" time_out_recv abort_full

echo "With one queue for all streams, and a short one"
export STANDIN_SERIAL=1 STANDIN_QUEUE=64
for backend in native nccl; do cases $backend "$two" free_behind_call run_far_ahead; done
cases native "$two" call_after_request free_behind_request
cases rccl 'amd amd' free_behind_call
cases hybrid 'nvidia cpu nvidia' free_behind_call run_far_ahead
unset STANDIN_SERIAL STANDIN_QUEUE

echo "The job's communicator and two splits have one of the library's each"
STANDIN_REPORT=$report cases nccl "$three" many_splits
[[ $(grep -c ' communicators=3 ' "$report") == 3 ]] || { cat "$report" && status=1; }
exit "$status"
