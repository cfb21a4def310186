#!/usr/bin/env bats
# The --iccl options: what reaches a task, and what is refused.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

@test "srun, sbatch and salloc list the options" {
    for command in srun sbatch salloc; do
        run -0 "$command" --help
        expect_text "--iccl "
        expect_text "--iccl-backend=NAME"
        expect_text "--iccl-timeout=TIME"
    done
}

@test "each option reaches the tasks on every node" {
    run -0 srun -N3 --iccl-backend=native --iccl-net ^ib0,eth1 --iccl-timeout=90s --iccl-log=info \
        --iccl-deterministic=yes "${SHOW[@]}" ICCL_{BACKEND,NET,TIMEOUT,LOG,DETERMINISTIC}
    expect_one_value 3 'native \^ib0,eth1 90s info yes'
}

@test "--iccl alone sets no setting" {
    run -0 srun --iccl "${SHOW[@]}" ICCL_BACKEND ICCL_LOG RANK
    expect_lines "- - 0"
}

@test "an option beats the environment, and the last option beats the first" {
    ICCL_LOG=debug ICCL_TIMEOUT=5 run -0 srun --iccl-log=warn --iccl-log=info \
        "${SHOW[@]}" ICCL_LOG ICCL_TIMEOUT
    expect_lines "info 5"
}

@test "options survive --export=NONE" {
    run -0 srun -N2 --export=NONE --iccl-log=info "${SHOW[@]}" ICCL_LOG RANK
    expect_lines "info 0" "info 1"
}

@test "a bad value is refused at submission, with the valid ones" {
    jobs=$(squeue -h -t all -o %i | sort -n | tail -1)
    for command in "srun true" "salloc true" "sbatch --wrap=true"; do
        run ! "${command% *}" --iccl-log=loud "${command#* }"
        expect_text "--iccl-log: 'loud' is not a valid log; use one of: error, warn, info, debug"
    done
    [[ $(squeue -h -t all -o %i | sort -n | tail -1) == "$jobs" ]]
}

@test "empty, overlong and odd values are refused" {
    run ! srun --iccl-timeout= true
    expect_text "'' is not a valid timeout"
    run ! srun --iccl-net="$(printf 'e%.0s' {1..5000})" true
    expect_text "longer than 1023 characters"
    run ! srun --iccl-log=$'info\r' true
    expect_text "control character (0x0d)"
    run ! srun --iccl-net='%s%n' true
    expect_text "'%s%n' is not a valid net"
}

@test "a bad variable is refused at submission" {
    for command in "srun true" "salloc true" "sbatch --wrap=true"; do
        ICCL_TIMEOUT=soon run ! "${command% *}" --iccl "${command#* }"
        expect_text "ICCL_TIMEOUT: 'soon' is not a valid timeout"
    done
}

@test "a job without our options is untouched" {
    unset SLURM_ICCL_READER # the minicluster's
    ICCL_TIMEOUT=soon run -0 srun /usr/bin/env
    output=$(grep -E '^[A-Z_]*(ICCL|RANK|WORLD_SIZE|MASTER|PMIX|MPI_TYPE)[A-Z_]*=' <<<"$output")
    expect_lines "ICCL_BUILD=$ICCL_BUILD" ICCL_TIMEOUT=soon
}

@test "the node removes srun's notes" {
    run -0 srun -N2 --iccl "${SHOW[@]}" SLURM_ICCL_PLUGIN_EXPECTED SLURM_ICCL_SECRET
    expect_lines "- -" "- -"
}

@test "the plugin exports only Slurm's names and needs only libc" {
    plugin=$ICCL_BUILD/.libs/spank_iccl.so
    run -0 nm -D --defined-only --format=just-symbols "$plugin"
    expect_lines plugin_{name,type,version} spank_plugin_version \
        slurm_spank_{init,init_post_opt,user_init,task_init,task_exit}
    run -0 objdump -p "$plugin"
    output=$(awk '$1 == "NEEDED" && $2 !~ /^(ld-|libpthread|libdl)/ { print $2 }' <<<"$output")
    expect_lines libc.so.6
}
