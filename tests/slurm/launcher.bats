#!/usr/bin/env bats
# RANK, MASTER_ADDR and the rest, and the secret of a step.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

address_of() {
    sinfo -h -n "$1" -O NodeAddr:64 | tr -d ' '
}

@test "ranks and sizes are right on uneven nodes" {
    run -0 srun -w n1,n2 -N2 -n3 --iccl \
        "${SHOW[@]}" SLURMD_NODENAME RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE
    expect_lines "n1 0 3 0 2" "n1 1 3 1 2" "n2 2 3 0 1"
}

@test "our steps get the fence that waits for all nodes, unless the user chose one" {
    run -0 srun --iccl --export=NONE "${SHOW[@]}" SLURM_PMIX_FENCE
    expect_lines ring
    SLURM_PMIX_FENCE=mixed run -0 srun --iccl "${SHOW[@]}" SLURM_PMIX_FENCE
    expect_lines mixed
    run -0 srun "${SHOW[@]}" SLURM_PMIX_FENCE
    expect_lines -
}

@test "MASTER_ADDR is the address of rank 0's node" {
    for mpi in pmix pmi2 none; do
        run -0 srun -w n2,n3 --mpi=$mpi --iccl "${SHOW[@]}" MASTER_ADDR
        expect_lines "$(address_of n2)"{,}
    done
}

@test "MASTER_ADDR follows rank 0 through a host file" {
    printf '%s\n' n3 n1 n1 >"$BATS_TEST_TMPDIR/hosts"
    for mpi in pmix pmi2 none; do
        SLURM_HOSTFILE=$BATS_TEST_TMPDIR/hosts run -0 srun -n3 --mpi=$mpi --iccl \
            "${SHOW[@]}" RANK SLURMD_NODENAME MASTER_ADDR
        expect_lines {"0 n3","1 n1","2 n1"}" $(address_of n3)"
    done
}

@test "the port and the secret are one step's own" {
    run -0 salloc -N2 -n3 sh -c 'for _ in 1 2; do srun -n3 --iccl "$@"; done' sh \
        "${SHOW[@]}" MASTER_PORT ICCL_SECRET
    first=("${lines[@]:0:3}") second=("${lines[@]:3}")
    output=$(printf '%s\n' "${first[@]}") expect_one_value 3 '2[0-9]{4} [0-9a-f]{32}'
    output=$(printf '%s\n' "${second[@]}") expect_one_value 3 '2[0-9]{4} [0-9a-f]{32}'
    [[ ${first[0]% *} != "${second[0]% *}" ]]
    [[ ${first[0]#* } != "${second[0]#* }" ]]
    run -0 srun --iccl "${SHOW[@]}" MASTER_PORT
    [[ $output != "${first[0]% *}" ]]
}

@test "the secret survives --export=NONE" {
    run -0 srun -N2 --export=NONE --iccl "${SHOW[@]}" ICCL_SECRET
    expect_one_value 2 '[0-9a-f]{32}'
}

@test "the user's own values stay" {
    MASTER_ADDR=mine MASTER_PORT=1 ICCL_SECRET=word run -0 srun -n2 --export=ALL,WORLD_SIZE=9 \
        --iccl "${SHOW[@]}" MASTER_ADDR MASTER_PORT ICCL_SECRET WORLD_SIZE RANK
    expect_lines "mine 1 word 9 "{0,1}
}

@test "a nested srun does not keep the outer task's values" {
    run -0 salloc -N2 -n2 -w n1,n2 srun -N1 -n1 -w n1 --iccl sh -c '
        "$@"; srun --overlap --iccl -N1 -n2 -O -w n2 "$@"' sh \
        "${SHOW[@]}" RANK WORLD_SIZE MASTER_ADDR MASTER_PORT ICCL_SECRET
    read -r _ _ _ port secret <<<"${lines[0]}"
    [[ $(grep -c -e " $port " -e "$secret" <<<"$output") == 1 ]]
    output=$(cut -d' ' -f1-3 <<<"$output")
    expect_lines "0 1 $(address_of n1)" {0,1}" 2 $(address_of n2)"
}

@test "a nested srun keeps what the task itself set" {
    run -0 srun --iccl env MASTER_PORT=7 srun --overlap "${SHOW[@]}" MASTER_PORT RANK ICCL_SECRET
    expect_lines "7 - -"
}
