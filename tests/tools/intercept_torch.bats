#!/usr/bin/env bats
# intercept=torch under icclrun, and the notice for a Python without the package.
# shellcheck disable=SC2016,SC2154 # ranks expand their own variables, and bats sets stderr
# shellcheck disable=SC2030,SC2031 # each test has its own environment
load helpers

IMPORT=(/usr/bin/python3 "$SOURCE/tests/intercept/import_torch.py")
TASK=("$BUILD/bin/icclrun" --task --)

setup() {
    stay_on_loopback
    unset "${!SLURM@}" PYTHONPATH
    export ICCL_INTERCEPT=torch
    OURS=$(realpath "$BUILD")/bin/../.libs/intercept_torch
    cd "$BATS_TEST_TMPDIR" || return
}

# becomes SETTING OWN EXPECTED
becomes() {
    ICCL_INTERCEPT=$1 PYTHONPATH=$2 run -0 "${TASK[@]}" sh -c 'echo "${PYTHONPATH-unset}"'
    [[ $output == "$3" ]]
}

# A distribution infiniccl of that version, in the current folder.
install_package() {
    mkdir "infiniccl-$1.dist-info"
    printf 'Name: infiniccl\nVersion: %s\n' "$1" >"infiniccl-$1.dist-info/METADATA"
    export PYTHONPATH=$PWD
}

@test "the user's PYTHONPATH keeps every entry, and gains no current folder" {
    becomes torch '' "$OURS"
    becomes torch ':/a b::/c:' ":/a b::/c::$OURS"
    becomes torch /old/intercept_torch:/a "/a:$OURS"
    becomes none ":/a:$OURS" :/a
    becomes none "$OURS" unset
    becomes none '' ''
}

@test "cluster.yaml takes a list, and a node's ranks and their children warn once" {
    unset ICCL_INTERCEPT
    printf 'nodes: [{ip: localhost, slots: 2}]\niccl:\n  intercept: nccl, Torch\n' >cluster.yaml
    run -0 --separate-stderr "$BUILD/bin/icclrun" --launcher none "${IMPORT[@]}" "${IMPORT[@]}"
    archive=$(realpath "$OURS/source.tar.gz")
    [[ -z $output && $stderr == "iccl: warning: --iccl-intercept=torch: /usr/bin/python3 lacks the \
package infiniccl, so the job runs on PyTorch's own backends; run: /usr/bin/python3 -m pip install \
'file://$archive#subdirectory=contrib/pytorch'" ]]
    tar -tf "$archive" contrib/pytorch/pyproject.toml include/infiniccl/infiniccl.h
}

@test "a release without the entry point is named, and one with it gets no notice" {
    install_package 0.2.0
    run -0 "${TASK[@]}" "${IMPORT[@]}"
    [[ $output == *"python3 has infiniccl 0.2.0, which cannot intercept, so "* ]]
    printf '[torch.backends]\ninfiniccl = builtins:print\n' >infiniccl-0.2.0.dist-info/entry_points.txt
    run -0 --keep-empty-lines "${TASK[@]}" "${IMPORT[@]}"
    [[ $output == $'\n' ]]
}

@test "the notice can be turned off, and never fails the import" {
    for variable in ICCL_INTERCEPT=mpi ICCL_LOG=ERROR; do
        run -0 "${TASK[@]}" env "$variable" "${IMPORT[@]}"
        [[ -z $output ]]
    done
    "${TASK[@]}" sh -c 'exec "$@" 2>&-' sh "${IMPORT[@]}"
}

@test "icclrun warns once if PyTorch's autoloading is off" {
    TORCH_DEVICE_BACKEND_AUTOLOAD=0 run -0 "$BUILD/bin/icclrun" -n 2 true
    [[ ${#lines[@]} == 1 && $output == "iccl: warning: "*"AUTOLOAD keeps PyTorch from loading"* ]]
    TORCH_DEVICE_BACKEND_AUTOLOAD=1 run -0 "$BUILD/bin/icclrun" -n 2 true
    [[ -z $output ]]
    TORCH_DEVICE_BACKEND_AUTOLOAD=0 ICCL_INTERCEPT=nccl run -0 "$BUILD/bin/icclrun" -n 2 true
    [[ -z $output ]]
}
