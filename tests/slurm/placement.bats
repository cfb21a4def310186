#!/usr/bin/env bats
# Devices, CPUs and adapters under each way of asking Slurm for GPUs, as iccl-info shows them.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables, and bats sets stderr

load helpers
load ../standins/standins.bash

INFO=$ICCL_BUILD/bin/iccl-info

setup() {
    need_cluster
    if [[ $(sinfo -h -o %G) != gpu:[4-9] ]]; then
        echo "start the minicluster with --gpus 4" >&2
        return 1
    fi
    use_standin nvidia 4
    export ICCL_BACKEND=native ICCL_TIMEOUT=20
}

# expect_ranks JQ WORD...: what the filter makes of each rank's row.
expect_ranks() {
    diff <(printf '%s\n' "${@:2}") <(jq -r ".ranks[] | $1" <<<"$output")
}

# NODE:INDEX:BUS, where the stand-in's GPUs are on buses 1a to 1d.
expect_gpus() {
    expect_ranks '"\(.node):\(.index):\(.bus[5:7])"' "$@"
}

expect_notes() {
    diff <(printf '%s' "$1") <(jq -j '.notes[]?.note | split(";")[0]' <<<"$output")
}

place() {
    run -0 --separate-stderr srun --iccl "$@" "$INFO" --json
}

@test "with all of a node's GPUs visible, a rank takes its local rank's" {
    place -w n1,n2 -n4 --ntasks-per-node=2 --gres=gpu:2
    expect_gpus n1:0:1a n1:1:1b n2:0:1a n2:1:1b
    place -w n1,n2 -n4 --ntasks-per-node=2 --gpus-per-node=4 --distribution=cyclic
    expect_gpus n1:0:1a n2:0:1a n1:1:1b n2:1:1b
    expect_notes ""
}

@test "with one GPU visible per task, each takes device 0" {
    place -w n1 -n3 --gpus-per-task=1
    expect_gpus n1:0:1a n1:0:1b n1:0:1c
    expect_notes ""
    place -w n1 -n2 --gpus-per-task=2
    expect_gpus n1:0:1a n1:0:1c
}

@test "--gpu-bind's overlapping sets still give a GPU to each" {
    place -w n1 -n4 --gres=gpu:4 --gpu-bind=mask_gpu:0x3,0xc,0x3,0xc
    expect_gpus n1:0:1a n1:0:1c n1:1:1b n1:1:1d
    place -w n1 -n3 --gres=gpu:4 --gpu-bind=mask_gpu:0x6,0x3,0x3
    expect_gpus n1:1:1c n1:0:1a n1:1:1b
    place -w n1 -n2 --gres=gpu:4 --gpu-bind=map_gpu:3,1
    expect_gpus n1:0:1d n1:0:1b
}

@test "more ranks than GPUs share them evenly" {
    place -w n1 -n4 --gres=gpu:2
    expect_gpus n1:0:1a n1:1:1b n1:0:1a n1:1:1b
    expect_notes "rank 0 shares a GPU with rank 2 on n1"
}

@test "a heterogeneous step places each component's ranks" {
    mapfile -t amd < <(standin_env amd 4)
    mapfile -t cpu < <(standin_env cpu)
    run -0 --separate-stderr het_srun --iccl --mpi=pmi2 -w n1 -n2 --gres=gpu:2 "$INFO" --json : \
        -w n2 -n2 --gpus-per-task=1 env -u CUDA_VISIBLE_DEVICES "${amd[@]}" "$INFO" : \
        -w n3 -n1 env "${cpu[@]}" "$INFO"
    expect_ranks '"\(.device):\(.index):\(.bus[5:7])"' \
        nvidia:0:1a nvidia:1:1b amd:0:1a amd:0:1b cpu:null:null
}

@test "a vendor's backend on a node with no GPU ends at once, naming the node" {
    use_standin cpu
    run ! srun --iccl-backend=nccl -w n2 -n2 "$INFO"
    expect_text "--iccl-backend=nccl needs a GPU, and this rank has none on n2"
    expect_text "libcudart"
}

# on_small_machine: machines's "small", on which GPU 0 is near the second CPU.
on_small_machine() {
    read -r FIRST SECOND < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
    [[ $SECOND ]] || skip "needs two CPUs"
    export HWLOC_XMLFILE=$BATS_TEST_TMPDIR/small.xml STANDIN_BUS_IDS=0000:10:00.0,0000:20:00.0
    "$TOP/tests/placement/machines" small "$FIRST" "$SECOND" >"$HWLOC_XMLFILE"
    BOTH=$FIRST,$SECOND
    ((SECOND > FIRST + 1)) || BOTH=$FIRST-$SECOND
}

@test "a GPU rank moves near its device, inside what it was granted" {
    on_small_machine
    place -w n1 -n2 --gres=gpu:2 taskset -c "$BOTH"
    expect_ranks .cpus "$SECOND" "$FIRST"
    place -w n1 -n2 --gres=gpu:2 taskset -c "$FIRST"
    expect_ranks .cpus "$FIRST" "$FIRST"
    place -w n1 -n2 --gres=gpu:2 --iccl-bind=none taskset -c "$BOTH"
    expect_ranks .cpus "$BOTH" "$BOTH"
    place -w n1 -n2 --gres=gpu:2 --iccl-device=cpu taskset -c "$BOTH"
    expect_ranks .cpus "$BOTH" "$BOTH"
}

@test "the native backend hands UCX the nearest adapter" {
    need_namespaces
    on_small_machine
    local class=$BATS_TEST_TMPDIR/class bus
    for bus in 11 21; do
        mkdir -p "$class/infiniband/ib$bus/ports/1" "$class/0000:$bus:00.0"
        ln -s "../../0000:$bus:00.0" "$class/infiniband/ib$bus/device"
        echo "4: ACTIVE" >"$class/infiniband/ib$bus/ports/1/state"
    done
    mkdir "$class/net"
    ln -s ../../devices/virtual/net/eth0 "$class/net"
    local with_adapters=(unshare -m sh -c 'mount --bind "$0" /sys/class && exec "$@"' "$class")
    place -w n1,n2 -n4 --ntasks-per-node=2 --gres=gpu:2 --iccl-log=debug "${with_adapters[@]}"
    expect_ranks .nic ib11:1 ib21:1 ib11:1 ib21:1
    output=$stderr
    # These are only files, so UCX finds nothing there.
    expect_text "rank 0 on n1 uses TCP, not RDMA: UCX has no RDMA transport for ib11:1"
    place -w n1 -n2 --gres=gpu:2 --iccl-net=^ib11 "${with_adapters[@]}"
    expect_ranks .nic ib21:1 ib21:1
}

# As a command prefix, followed by numbers: a /dev in which the task can use only those GPUs' files.
WITH_DEVICE_FILES=(unshare -m bash -ec '
    dev=$(mktemp -dp "$BATS_TEST_TMPDIR")
    mount -t tmpfs dev "$dev"
    cp -a /dev/null /dev/zero /dev/urandom "$dev"
    mkdir "$dev/shm" && mount --bind /dev/shm "$dev/shm"
    for gpu in ${0/own/$SLURM_LOCALID}; do touch "$dev/nvidia$gpu"; done
    mount --rbind "$dev" /dev
    exec "$@"')

@test "a GPU whose device file is out of reach is told from one that a variable masks" {
    need_namespaces
    place -w n1 -n2 --gpus-per-task=1 "${WITH_DEVICE_FILES[@]}" own
    expect_notes "rank 0 is kept from the GPU of rank 1 on n1"
    STANDIN_CGROUP=1 place -w n1 -n2 --gpus-per-task=1 --iccl-backend=nccl \
        "${WITH_DEVICE_FILES[@]}" own
    output=$stderr
    expect_text "so NCCL goes through host memory; use --gpus-per-node or --gpu-bind=none"
    place -w n1 -n2 --gpus-per-task=1 "${WITH_DEVICE_FILES[@]}" "0 1"
    expect_notes ""
}

@test "tasks may reach each other's GPUs where Slurm offers that, and the user's flags stay" {
    # shellcheck disable=SC2016 # for the task
    show=(-w n1 --gpus-per-task=1 -n1 sh -c 'scontrol show job "$SLURM_JOB_ID"')
    run -0 srun --iccl --gres-flags=enforce-binding "${show[@]}"
    expect_text GresEnforceBind=Yes
    if grep -q GRES_ALLOW_TASK_SHARING /usr/include/slurm/slurm.h; then
        expect_text GresAllowTaskSharing=Yes
    fi
    run -0 srun "${show[@]}"
    [[ $output != *GresAllowTaskSharing* ]]
}
