#!/usr/bin/env bats
# The vendors' collective libraries and hybrid, on stand-ins and Slurm's GPUs.
# shellcheck disable=SC2016,SC2030,SC2031 # tasks expand their own variables; each test has its own
# bats file_tags=long

load helpers
load ../standins/standins.bash

SUITE=("$ICCL_BUILD/tests/conformance/conformance" --quick --vendor-arithmetic --memory device)
RANK_PROGRAM=$ICCL_BUILD/tests/ccl/rank

setup() {
    need_cluster
    use_standin nvidia 4
    export ICCL_TIMEOUT=20
}

# as VENDOR: sets AS, a command prefix that gives a task that vendor's stand-in.
as() {
    mapfile -t AS < <(echo env && standin_env "$1" 4)
}

# A task's vendor is the word of $VENDORS that its rank picks.
BY_RANK=(bash -c 'source "$0"; words=($VENDORS); use_standin "${words[SLURM_PROCID]}" 4; exec "$@"'
    "$TOP/tests/standins/standins.bash")

expect_suite_passed() {
    [[ $output =~ [1-9][0-9]+\ passed,\ 0\ failed ]] || { echo "$output" && return 1; }
}

# bats test_tags=slow
@test "every vendor's library passes the conformance suite on two nodes" {
    for pair in nvidia:nccl iluvatar:nccl metax:mccl moore:mccl hygon:rccl amd:rccl cambricon:cncl; do
        echo "$pair"
        use_standin "${pair%:*}" 4
        run -0 srun --iccl-backend="${pair#*:}" -w n1,n2 -n3 --gres=gpu:2 "${SUITE[@]}"
        expect_suite_passed
    done
}

# bats test_tags=slow
@test "hybrid passes it with three vendors and a CPU rank, in uneven islands" {
    VENDORS='nvidia nvidia cambricon nvidia metax metax cpu' run -0 srun --iccl-backend=hybrid \
        -N3 -n7 --gres=gpu:3 --distribution=block "${BY_RANK[@]}" "${SUITE[@]}"
    expect_suite_passed
}

@test "auto gives a heterogeneous step hybrid" {
    as amd && amd=("${AS[@]}") && as cpu
    task=(bash -c '"$@" && echo right' - "${SUITE[@]}" roots sizes deterministic group_mixed split)
    run -0 het_srun --iccl-log=info --mpi=pmi2 -w n1 -n3 --gres=gpu:3 "${task[@]}" : \
        -w n2 -n1 --gres=gpu:1 "${amd[@]}" "${task[@]}" : -w n3 -n2 "${AS[@]}" "${task[@]}"
    expect_text "on the hybrid backend"
    [[ $(grep -cx right <<<"$output") == 6 ]]
}

@test "hybrid's AllReduce sends at most 2.1 times the buffer out of each island's node" {
    need_namespaces
    VENDORS='nvidia nvidia nvidia moore moore cpu cpu' run -0 --separate-stderr srun --iccl \
        -N3 -n7 --gres=gpu:3 --distribution=block "${BY_RANK[@]}" \
        "$RANK_PROGRAM" sum 16 /sys/class/net/eth0/statistics/tx_bytes
    ((${#lines[@]} == 7))
    for bytes in "${lines[@]}"; do
        echo "$bytes bytes"
        ((bytes >= 16 << 20 && bytes * 10 <= 21 * (16 << 20)))
    done
}

@test "a rank that never enters a call is named on every rank" {
    for VENDORS in 'nvidia nvidia nvidia' 'cambricon cambricon cambricon' 'cpu nvidia nvidia'; do
        export VENDORS
        run -0 --separate-stderr srun --iccl -w n1,n2 -n3 --gres=gpu:2 "${BY_RANK[@]}" \
            "$RANK_PROGRAM" absent 2 500ms
        expect_one_value 3 '6 .*AllReduce #2 timed out after 500ms: rank 2 on n2 has not entered it.*'
    done
}

@test "a dead rank is named long before the time-out, though Slurm lets the step go on" {
    for way in '2:nvidia nvidia nvidia' '1:cpu nvidia nvidia'; do
        export VENDORS=${way#*:} victim=${way%:*}
        # Slurm would cut the others short once the victim's node has ended.
        run -0 --separate-stderr srun --iccl -w n1,n2 -n3 --gres=gpu:2 "${BY_RANK[@]}" \
            sh -c '"$@"; exit 0' sh "$RANK_PROGRAM" dead "$victim" 1h
        [[ $(grep -c "^6 .*rank $victim on n. has .* died" <<<"$output") == 2 ]]
    done
}

status_says() {
    run "$ICCL_BUILD/bin/iccl-status" "$job"
    [[ ${lines[0]} == *"$1"* ]]
}

@test "iccl-status sees a call that waits on the stream" {
    for backend in nccl native; do
        job=$(sbatch --parsable --output=/dev/null --iccl-backend=$backend -w n1,n2 -n3 --gres=gpu:2 \
            --wrap="srun '$RANK_PROGRAM' absent 2 60s")
        text="rank 2 on n2 has not entered AllReduce #2; 2 ranks have waited"
        eventually status_says "$text" || true
        scancel "$job"
        expect_text "$text"
        eventually job_is_over "$job"
    done
}

@test "auto takes the library for a GPU each, and native for shared GPUs or none" {
    run -0 srun --iccl-log=info -w n1 -n2 --gpus-per-task=1 "$RANK_PROGRAM" sum 1
    expect_text "on the nccl backend"
    run -0 srun --iccl-log=info -w n1 -n2 --gres=gpu:1 "$RANK_PROGRAM" sum 1
    expect_text "the backend is native, as some ranks share a GPU"
    use_standin cpu
    run -0 srun --iccl-log=info -w n1 -n2 "$RANK_PROGRAM" sum 1
    expect_text "the backend is native, as no rank has a GPU"
}

@test "two ranks on one GPU are refused before the library starts, unless NCCL_HOSTID parts them" {
    run ! srun --iccl-backend=nccl -w n1 -n3 --gres=gpu:2 "$RANK_PROGRAM" sum 1
    expect_text "ranks 0 and 2 both use GPU 0001:1a:00.0 on n1"
    expect_text "--gpus-per-node"
    [[ $output != *"Duplicate GPU"* ]]
    srun --iccl-backend=nccl -w n1 -n2 --gres=gpu:1 \
        bash -c 'NCCL_HOSTID=$SLURM_PROCID exec "$0" sum 1' "$RANK_PROGRAM"
}

@test "a vendor's backend is refused for two vendors that share its name" {
    VENDORS='nvidia iluvatar' run ! srun --iccl-backend=nccl -w n1,n2 --gres=gpu:1 "${BY_RANK[@]}" \
        "$RANK_PROGRAM" sum 1
    expect_text "rank 0 on n1 has nvidia and rank 1 on n2 has iluvatar; use --iccl-backend=hybrid"
}

@test "a missing library is an error if it was asked for, and a warning under auto" {
    use_standin cambricon 4
    mkdir "$BATS_TEST_TMPDIR/lib64"
    cp "$NEUWARE_HOME/lib64/libcnrt.so" "$BATS_TEST_TMPDIR/lib64"
    export NEUWARE_HOME=$BATS_TEST_TMPDIR
    run ! srun --iccl-backend=cncl -w n2 -n2 --gres=gpu:2 "$RANK_PROGRAM" sum 1
    expect_text "rank 0 on n2 cannot load CNCL"
    expect_text "--iccl-ccl-library"
    run -0 srun --iccl -w n2 -n2 --gres=gpu:2 "$RANK_PROGRAM" sum 1
    expect_text "using the native backend"
}

@test "--iccl-ccl-library takes a file or a prefix, from the task's folder" {
    mkdir -p "$BATS_TEST_TMPDIR/my nccl/build/lib"
    cp "$CUDA_HOME/lib64/libnccl.so.2" "$BATS_TEST_TMPDIR/my nccl/build/lib"
    cp "$CUDA_HOME/lib64/libnccl.so.2" "$BATS_TEST_TMPDIR/libnccl.so.2"
    for pair in 'my nccl:my nccl/build/lib/libnccl.so.2' libnccl.so.2:./libnccl.so.2; do
        run -0 srun --iccl-ccl-library="${pair%:*}" --iccl-log=info --chdir="$BATS_TEST_TMPDIR" \
            -w n1 -n2 --gres=gpu:2 "$RANK_PROGRAM" sum 1
        expect_text "uses NCCL 2.28.9 from ${pair#*:}"
    done
}

refused() { # TEXT LIBRARY
    run ! srun --iccl-ccl-library="$2" -w n1 --gres=gpu:1 "$RANK_PROGRAM" sum 1
    expect_text "$1"
}

@test "a library that will not do is named, with the reason" {
    refused "--iccl-ccl-library=/nowhere: No such file" /nowhere
    refused "there is no libnccl.so.2 in it" "$BATS_TEST_TMPDIR"
    refused "has no ncclAllReduce" "$CUDA_HOME/lib64/libcudart.so.13"
    refused "is another vendor's NCCL" "$(standin_root iluvatar)"
    STANDIN_CCL_VERSION=2708 refused "is NCCL 2.7.8, but NCCL 2.10.0 is the oldest" "$CUDA_HOME"
}

# on_rank_1 ASSIGNMENT: the job must fail.
on_rank_1() {
    run ! srun --iccl-backend=nccl -w n1,n2 --gres=gpu:1 \
        bash -c '((SLURM_PROCID == 0)) || export "$1"; exec "$0" sum 1' "$RANK_PROGRAM" "$1"
}

@test "ranks with different versions of a library are told so" {
    on_rank_1 STANDIN_CCL_VERSION=22203
    expect_text "rank 0 on n1 has NCCL 2.28.9"
    expect_text "rank 1 on n2 has NCCL 2.22.3"
}

@test "a library that fails on one rank ends the start on all, and says if it lacks the GPU's code" {
    on_rank_1 STANDIN_CCL_FAULT=no-code
    [[ $(grep -c "this build has no code for this GPU" <<<"$output") == 2 ]]
    on_rank_1 STANDIN_CCL_FAULT=join
    [[ $(grep -c "making its communicator: .*out of device memory" <<<"$output") == 2 ]]
}
