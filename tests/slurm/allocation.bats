#!/usr/bin/env bats
# Options given to sbatch and salloc.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

@test "sbatch's options reach the sruns of its script, whose own options win" {
    run -0 batch -N2 --iccl-timeout=5m <<END
#SBATCH --iccl-log=info
srun ${SHOW[*]@Q} ICCL_LOG ICCL_TIMEOUT PMIX_RANK RANK
srun -N1 -n1 --iccl-log=debug ${SHOW[*]@Q} ICCL_LOG ICCL_TIMEOUT
END
    expect_lines "info 5m 0 0" "info 5m 1 1" "debug 5m"
}

@test "under --export=NONE too; the script gets settings but is no rank" {
    run -0 batch -N2 --export=NONE --iccl-log=info <<END
${SHOW[*]@Q} ICCL_LOG RANK WORLD_SIZE MASTER_ADDR MASTER_PORT ICCL_SECRET
$(type -P srun) ${SHOW[*]@Q} ICCL_LOG PMIX_RANK RANK
END
    expect_lines "info - - - - -" "info 0 0" "info 1 1"
}

@test "salloc's options reach its sruns" {
    run -0 salloc -N2 --iccl-log=info srun "${SHOW[@]}" ICCL_LOG PMIX_RANK RANK
    expect_lines "info 0 0" "info 1 1"
}

@test "an interactive step is no rank, and the sruns inside it are" {
    run -0 salloc -N2 --iccl srun --interactive --preserve-env sh -c '"$@"; srun "$@"' sh \
        "${SHOW[@]}" RANK PMIX_RANK SLURM_ICCL_PLUGIN_EXPECTED
    expect_lines "- - -" "0 0 -" "1 1 -"
}

@test "a job submitted by a task does not keep that task's rank" {
    run -0 srun --iccl env -u SLURM_JOB_ID salloc -Q "${SHOW[@]}" RANK MASTER_ADDR ICCL_SECRET
    expect_lines "- - -"
}
