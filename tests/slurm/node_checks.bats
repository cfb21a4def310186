#!/usr/bin/env bats
# Values that reach a node without having passed the client's checks.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

@test "a bad option in a batch job fails the job and drains no node" {
    _SLURM_SPANK_OPTION_iccl_iccl_log=loud run ! batch <<<'echo ran'
    expect_text "--iccl-log: 'loud' is not a valid log"
    [[ $output != *ran* ]]
    expect_no_node_drained
}

@test "a bad option in a step fails its tasks and drains no node" {
    _SLURM_SPANK_OPTION_iccl_iccl_net=$(printf 'e%.0s' {1..5000}) run ! srun -N3 echo ran
    expect_text "--iccl-net: the value is longer than 1023 characters"
    [[ $output != *ran* ]]
    expect_no_node_drained
}

# bats test_tags=root
@test "an ordinary user's job runs on a cluster that root runs" {
    need_namespaces
    run -0 "${AS_NOBODY[@]}" timeout -k 2 60 srun -Q -N2 --iccl-log=info \
        sh -c 'echo "$(id -un) $ICCL_LOG $RANK $PMIX_RANK"'
    expect_lines "nobody info 0 0" "nobody info 1 1"
}
