#!/usr/bin/env bats
# Plugstack arguments, and a node without the plugin.
# shellcheck disable=SC2016 # tasks expand their own variables

load ../slurm/helpers

@test "site defaults rank below the environment and the options, and need an option" {
    run -0 minicluster -N1 --plugin-args 'log=error timeout=7m net=^docker0' -- sh -ec '
        srun -Q "$@"
        srun -Q --iccl "$@"
        ICCL_LOG=info ICCL_TIMEOUT=1 srun -Q --iccl-timeout=2 "$@"' sh \
        "${SHOW[@]}" ICCL_LOG ICCL_TIMEOUT ICCL_NET
    expect_lines "- - -" "error 7m ^docker0" "info 2 ^docker0"
}

@test "plugstack.conf may have CRLF, capitals and quotes" {
    run -0 minicluster -N1 -- bash -ec '
        cd "$MINICLUSTER_DIR"
        for rest in "log=error timeout=7m" "LOG=error timeout=\"7m\" " "log=error timeout=7m # why"; do
            printf "# ours\r\nrequired $PWD/spank_iccl.so %s\r\n" "$rest" >plugstack.conf
            srun -Q --iccl "$@"
        done
        sed "s|@slurmplugindir@|$PWD|; s/$/\r/" "$TOP/spank/iccl.conf.in" >plugstack.conf
        srun -Q --iccl "$@"' bash "${SHOW[@]}" ICCL_LOG ICCL_TIMEOUT WORLD_SIZE
    expect_lines "error 7m 1"{,,} "- - 1"
}

@test "configless Slurm hands the plugin's line to nodes and commands" {
    ((EUID == 0)) || skip "needs root, to hide the machine's own configuration"
    cd "$BATS_TEST_TMPDIR"
    printf 'slurm: {time: 5}\nnodes: [{ip: n2, slots: 2}, {ip: n1, slots: 1}]\n' >cluster.yaml
    run -0 minicluster --configless --plugin-args timeout=7m -- bash -ec '
        srun -Q -N2 --iccl printenv ICCL_TIMEOUT
        srun -Q --iccl-config=cluster.yaml "$ICCL_BUILD/examples/all_reduce"
        srun -Q -N2 --iccl "$ICCL_BUILD/bin/iccl-info" --check >check
        srun -Q printenv SLURM_CONF | grep -o conf-cache'
    expect_lines 7m 7m "all_reduce on 3 ranks: OK" conf-cache
}

@test "a bad site default stops only the jobs that have our options" {
    run ! minicluster -N1 --plugin-args 'timeuot=5' -- sh -c 'srun -Q echo plain; srun --iccl true'
    expect_text plain
    expect_text "correct plugstack.conf: 'timeuot=5' is not NAME=VALUE with one of: backend,"
    run ! minicluster -N1 --plugin-args 'timeout=soon' -- sbatch --iccl --wrap=true
    expect_text "correct plugstack.conf: 'soon' is not a valid timeout"
}

@test "a task can tell that its node lacks the plugin" {
    run -0 --separate-stderr minicluster --no-plugin-on n2 -- srun -N2 --export=NONE \
        --iccl-log=info "${SHOW[@]}" SLURMD_NODENAME SLURM_ICCL_PLUGIN_EXPECTED ICCL_LOG
    expect_lines "n1 - info" "n2 1 -"
}

@test "the library says on every rank that a node lacks the plugin" {
    run ! minicluster --no-plugin-on n2 -- srun -N2 --iccl-deterministic=yes \
        "$ICCL_BUILD/tests/faults/rank"
    [[ $(grep -c "^. result [56] .*spank_iccl.so is not loaded on n2" <<<"$output") == 2 ]]
    [[ $output != *ready* ]]
}

@test "cluster.yaml ranks between the site and the environment, in a batch script too" {
    cd "$BATS_TEST_TMPDIR"
    printf 'iccl: {log: info, timeout: 2}\nnodes: [{ip: n1, slots: 1}]\n' >cluster.yaml
    run -0 minicluster -N1 --plugin-args 'log=error timeout=1 net=lo' -- sh -ec '
        ICCL_TIMEOUT=3 srun -Q --iccl-config=cluster.yaml "$@"
        printf "#!/bin/sh\nsrun --iccl-config=cluster.yaml \"\$@\" >part; mv part out" >job.sh
        sbatch -Q --iccl job.sh "$@"
        until cat out 2>/dev/null; do sleep 0.05; done' sh "${SHOW[@]}" ICCL_LOG ICCL_TIMEOUT ICCL_NET
    expect_lines "info 3 lo" "info 2 lo"
}

@test "icclrun follows cluster.yaml at a site without the plugin" {
    cd "$BATS_TEST_TMPDIR"
    cat >cluster.yaml <<'END'
backend_env: {WHO: all}
nodes:
  - {ip: n2, slots: 2, backend_env: {WHO: two}}
  - {ip: n1, slots: 1}
END
    cat >app <<'END'
echo $RANK $LOCAL_WORLD_SIZE $SLURMD_NODENAME $WHO ${SLURM_MPI_TYPE%_*}
exec "$ICCL_BUILD/examples/gather"
END
    PATH=$ICCL_BUILD/bin:$PATH run -0 --separate-stderr minicluster --plugin none -- sh -ec '
        icclrun sh app
        SLURM_MPI_TYPE=pmi2 icclrun sh app'
    expect_lines {"0 2 n2 two","1 2 n2 two","2 1 n1 all"}" "{pmix,pmi2} "gather on 3 ranks: OK"{,}
}
