#!/usr/bin/env bats
# The packed checks for real hardware, as far as they go here. The stage gpu_rehearsal runs them all.
load helpers
load ../standins/standins

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    "$BATS_TEST_DIRNAME/../gpu-check" --pack pack.tar.gz "$BUILD"
    mkdir "a folder"
    tar -C "a folder" -xf pack.tar.gz
}

setup() {
    stay_on_loopback
    cd "$BATS_TEST_TMPDIR" || return
    RUN="$BATS_FILE_TMPDIR/a folder/gpu-check/run"
    export ICCL_BUILD=$BUILD
}

@test "the pack is small, and names its checks" {
    (($(stat -c %s "$BATS_FILE_TMPDIR/pack.tar.gz") < 45 << 20))
    run -0 "$RUN" --list
    [[ $(cut -d' ' -f1 <<<"$output" | xargs) == "nccl abort graph memory static native hybrid codec pytorch intercept overhead cores" ]]
    run -2 "$RUN" graphs
    [[ $output == "'graphs' is not a check."* ]]
}

@test "a missing GPU or library is no pass" {
    use_standin nvidia 0
    run -77 "$RUN"
    grep -F '| nccl | not run, as there is no GPU |' gpu-check.md
    mkdir -p sdk/lib64
    cp "$(standin_root moore)/lib/libmusart.so.4" sdk/lib64
    ICCL_DEVICE=moore MUSA_HOME=$PWD/sdk STANDIN_DEVICES=1 run -1 "$RUN" nccl
    grep -F '| nccl | FAILED |' gpu-check.md
    grep 'cannot load MCCL' gpu-check.md
}

@test "the result tells a stand-in from hardware, and a check ends at its limit" {
    use_standin nvidia
    run -0 "$RUN" --output result.md memory
    grep -E '\| 1 x stand-in, not hardware \|.* NCCL 2.28.9 \|.* memory \|  \|$' result.md
    GPU_CHECK_LIMIT=1 run -1 "$RUN" abort
    grep -F '| abort | FAILED at its limit of 1 s |' gpu-check.md
}

@test "the check of interception says what it leaves out, and fails if nothing is routed" {
    has_kernels || skip "the GPU's kernels need nvcc, which comes with NVIDIA's hardware"
    use_standin nvidia
    echo "INPUT($CUDA_HOME/lib64/libcudart.so.13)" >libcudart_static.a
    export LIBRARY_PATH=$PWD
    run -0 "$RUN" intercept
    grep -F "PyTorch's nccl backend was left out" gpu-check.md
    cp -r "${RUN%/*}" unrouted
    cc -shared -o unrouted/lib/intercept_nccl.so -x c /dev/null
    run -1 unrouted/run intercept
    grep -F 'worst > ROUNDING' gpu-check.md
}
