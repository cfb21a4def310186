#!/bin/bash
# How runtimes are found, told apart and declined.
set -euo pipefail
# shellcheck source=tests/standins/standins.bash
source "$(dirname "$0")/../standins/standins.bash"
unset {CUDA,HIP,ROCR,MACA,MUSA,MLU}_VISIBLE_DEVICES
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
probe=tests/devices/probe

expect() { # PATTERN COMMAND...
    local output
    output=$("${@:2}" 2>&1)
    # shellcheck disable=SC2053 # it is a pattern
    [[ $output == $1 ]] || { echo "${*:2}: expected '$1', got '$output'" && exit 1; }
}

for node in /dev/{nvidiactl,itrctl,mxcd,mtgpu*,cambricon_ctl,kfd}; do
    [[ ! -e $node ]] || { echo "skipped: it needs a machine without $node" && exit 77; }
done

declare -A visible=([nvidia]=CUDA [iluvatar]=CUDA [metax]=MACA [moore]=MUSA [cambricon]=MLU
    [hygon]=HIP [amd]=ROCR)
export STANDIN_BUS_IDS=0000:1A:00.0,00000000:3B:00.0,0001:C1:00.0
for vendor in "${STANDIN_VENDORS[@]}"; do
    use_standin "$vendor" 3
    variable=${visible[$vendor]}_VISIBLE_DEVICES
    expect "$vendor 3 0000:1a:00.0 0000:3b:00.0 0001:c1:00.0" $probe auto
    expect "$vendor 2 0001:c1:00.0 0000:1a:00.0" env "$variable=2,0" $probe "$vendor"
    expect "cpu 0" env "$variable=" $probe auto
    expect "no $vendor device: */sdk/$vendor/* sees no device; *" env "$variable=" $probe "$vendor"
    expect "cpu 0" $probe cpu
done

echo "Vendors that share names"
use_standin cpu
expect "no nvidia device: *CUDA_HOME=*" env CUDA_HOME="$(standin_root iluvatar)" $probe nvidia
expect "hygon 1 *" env ROCM_PATH="$(standin_root hygon)" $probe auto
mkdir "$scratch/lib"
ln -s "$(standin_root iluvatar)/lib64/libcudart.so.10.2" "$scratch/lib/libcudart.so"
ln -s "$(standin_root hygon)/lib/libgalaxyhip.so.5" "$scratch/lib/libamdhip64.so"
expect "iluvatar 1 *" env CUDA_HOME="$scratch" COREX_HOME="$scratch" $probe auto
expect "*libcudart.so is another vendor's*" env CUDA_HOME="$scratch" $probe nvidia
expect "*libamdhip64.so is another vendor's*" env ROCM_PATH="$scratch" $probe amd

echo "What is missing is named"
expect "no metax device: *'s /dev/mxcd is missing*libmcruntime.so*/opt/maca; set MACA_PATH*" \
    $probe metax
echo damaged >"$scratch/lib/libcnrt.so"
expect "*NEUWARE_HOME=$scratch (*libcnrt.so: *" env NEUWARE_HOME="$scratch" $probe cambricon
ln -s "$(standin_root metax)/lib/libmcruntime.so" "$scratch/lib/libmusart.so"
expect "*libmusart.so: it lacks musaGetDeviceCount" env MUSA_HOME="$scratch" $probe moore

echo "A runtime that is too new for the driver gives way to an older one"
mkdir -p "$scratch/cuda/lib64"
cp "$(standin_root nvidia)/lib64/libcudart.so.13" "$scratch/cuda/lib64"
old_driver=(env STANDIN_DRIVER=12040 CUDA_HOME="$scratch/cuda" "$probe" nvidia)
expect "*libcudart.so.13: the driver is missing, or older than this runtime*" "${old_driver[@]}"
cp "$scratch/cuda/lib64/libcudart.so."{13,12}
expect "nvidia 1 *" "${old_driver[@]}"

echo "A rank that was granted a GPU and sees none is told so"
expect "*granted one by ROCR_VISIBLE_DEVICES=2 and HIP_VISIBLE_DEVICES=2; *unset all but*cpu 0" \
    env ROCM_PATH="$(standin_root amd)" STANDIN_DEVICES=3 {ROCR,HIP}_VISIBLE_DEVICES=2 $probe auto

echo "A node with no accelerator loads no runtime"
expect "cpu 0" $probe auto
LD_DEBUG=libs $probe auto >"$scratch/trace" 2>&1
grep -q 'libc\.so' "$scratch/trace"
if grep -E 'cudart|mcruntime|musart|cnrt|hip' "$scratch/trace"; then exit 1; fi

if [[ -e /usr/local/cuda/lib64/libcudart.so ]]; then
    echo "The real libcudart has every call that we need"
    expect "no nvidia device: *@(the driver is missing|sees no device)*" \
        env CUDA_HOME=/usr/local/cuda $probe nvidia
fi
if /sbin/ldconfig -p | grep libamdhip64 >/dev/null; then
    echo "So has the real libamdhip64"
    expect "no amd device: *@(hipGetDeviceCount failed|the driver is missing|sees no device)*" $probe amd
fi

# shellcheck disable=SC2016 # for the inner shell
with_node=(unshare --map-root-user --mount bash -c 'mount -t tmpfs none /dev && : >"$0" && "$@"')
if "${with_node[@]}" /dev/mxcd true; then
    echo "A driver without its runtime gets a warning"
    expect "*this node has /dev/mxcd, *libmcruntime.so*cpu 0" "${with_node[@]}" /dev/mxcd $probe auto
    expect "moore 1 *" env LD_LIBRARY_PATH="$(standin_root moore)/lib" \
        "${with_node[@]}" /dev/mtgpu.3 $probe auto
else
    echo "skipped the device nodes: they need a mount namespace"
fi
