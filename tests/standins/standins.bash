# Source this in bats or a shell test. The stand-ins are in $ICCL_BUILD, or else in the current
# folder; standin.h lists their other variables.

# shellcheck disable=SC2034  # for the files that source this one
STANDIN_VENDORS=(nvidia iluvatar metax moore cambricon hygon amd)

# standin_root VENDOR: prints the folder of its SDK.
standin_root() {
    realpath -e "${ICCL_BUILD:-.}/tests/standins/sdk/$1"
}

# standin_env VENDOR [N]: prints, one a line, the assignments that give a process N devices (default
# 1) of VENDOR and no other stand-in, for `env` or `srun --export`. VENDOR may be cpu.
standin_env() {
    local -A variables=([nvidia]=CUDA_HOME [iluvatar]=COREX_HOME [metax]=MACA_PATH
        [moore]=MUSA_HOME [cambricon]=NEUWARE_HOME [hygon]=DTKROOT [amd]=ROCM_PATH)
    local vendor root=
    [[ $1 == cpu ]] || root=$(standin_root "$1") || return
    for vendor in "${!variables[@]}"; do
        [[ $vendor == "$1" ]] || echo "${variables[$vendor]}="
    done
    [[ $1 == cpu ]] || echo "${variables[$1]}=$root"
    echo "STANDIN_DEVICES=${2:-1}"
}

# use_standin VENDOR [N]: exports those assignments.
use_standin() {
    local text assignments
    text=$(standin_env "$@") || return
    mapfile -t assignments <<<"$text"
    export "${assignments[@]}"
}

# The stand-in runs our kernels' source, but like the driver it wants their module.
has_kernels() { [[ -e ${ICCL_BUILD:-.}/.libs/kernels_cuda.so ]]; }

# For a shell test.
need_kernels() {
    has_kernels || { echo "the GPU's kernels need nvcc, which comes with NVIDIA's hardware" && exit 77; }
}
