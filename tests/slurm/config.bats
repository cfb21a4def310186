#!/usr/bin/env bats
# cluster.yaml through srun, sbatch, salloc and icclrun.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

setup() {
    PATH=$ICCL_BUILD/bin:$PATH
    mkdir "$BATS_TEST_TMPDIR/it's a \$folder"
    cd "$BATS_TEST_TMPDIR/it's a \$folder" || return
    cat >cluster.yaml <<'END'
slurm: {comment: 'a "b" #c \d $(touch ran)', time: 5}
iccl: {log: error}
backend_env: {WHO: all, WHERE: $SLURMD_NODENAME}
nodes:
  - {ip: n3, slots: 3, type: cpu, backend_env: {WHO: "three; 'x'"}}
  - {ip: n1, slots: 1}
  - {ip: n2, slots: "2", iccl: {log: info}}
END
    show=("${SHOW[@]}" RANK LOCAL_RANK WHERE WHO ICCL_DEVICE ICCL_LOG)
    ranks=({"0 0","1 1","2 2"}" n3 three; 'x' cpu error" "3 0 n1 all - error" {"4 0","5 1"}" n2 all - info")
    where=("${SHOW[@]}" RANK SLURMD_NODENAME)
}

icclrun() { timeout -k 2 60 icclrun "$@"; }

# What srun says of queueing, which icclrun has no flag to silence.
drop_queueing() { output=$(grep -v '^srun: job' <<<"$output"); }

@test "srun, icclrun and the generated script give the same ranks and variables" {
    run -0 srun --iccl-config=cluster.yaml "${show[@]}"
    expect_lines "${ranks[@]}"
    run -0 icclrun "${show[@]}"
    drop_queueing
    expect_lines "${ranks[@]}"
    icclrun --sbatch "${show[@]}" >job.sh
    job=$(sbatch --parsable --chdir=/ --output="$BATS_TEST_TMPDIR/out" job.sh)
    eventually job_is_over "$job"
    run -0 cat "$BATS_TEST_TMPDIR/out"
    expect_lines "${ranks[@]}"
    [[ $(squeue -h -t all -j "$job" -o '%k %l') == 'a "b" #c \d $(touch ran) 5:00' && ! -e ran ]]
    run -0 --separate-stderr sh -c "$(icclrun --dry-run "${show[@]}")"
    expect_lines "${ranks[@]}"
}

@test "sbatch and salloc take the allocation from the file" {
    run -0 batch --iccl-config=cluster.yaml --time=7 <<<"cd /; srun ${show[*]@Q}
        squeue -h -j \$SLURM_JOB_ID -o '%l %N'; srun -N1 -n3 -w n3 printenv SLURM_CPUS_ON_NODE"
    expect_lines "${ranks[@]}" "7:00 n[1-3]" 3 3 3
    run -0 salloc --iccl-config=cluster.yaml srun --export=NONE "${show[@]}"
    expect_lines "${ranks[@]}"
    run -0 salloc -N3 --ntasks-per-node=3 icclrun "${show[@]}"
    expect_lines "${ranks[@]}"
    run -0 salloc -N3 --ntasks-per-node=3 srun --iccl-config=cluster.yaml "${show[@]}"
    expect_lines "${ranks[@]}"
    run ! salloc -w n1 icclrun true
    expect_text "cluster.yaml:5: n3 is not in this allocation"
}

@test "Slurm works on the file's options as on any others" {
    printf 'slurm: {gpus-per-task: 1}\nnodes: [{ip: n3, slots: 3}, {ip: n2, slots: 1}]\n' >cluster.yaml
    gpus=("${SHOW[@]}" RANK CUDA_VISIBLE_DEVICES)
    printf '#!/bin/sh\nsrun "$@"\n' >job.sh
    eventually job_is_over "$(sbatch --parsable --iccl-config=cluster.yaml -o out job.sh "${gpus[@]}")"
    run -0 cat out
    expect_lines "0 0" "1 1" "2 2" "3 0"
    run -0 srun --iccl-config=cluster.yaml "${gpus[@]}"
    expect_lines "0 0" "1 1" "2 2" "3 0"
    run ! sbatch --iccl-config=cluster.yaml <job.sh
    expect_text "put the script in a file, or use icclrun --sbatch"
}

@test "salloc's interactive shell is one task" {
    run -0 salloc --iccl-config=cluster.yaml srun --interactive --preserve-env "${SHOW[@]}" RANK WHO
    expect_lines "- -"
}

@test "explicit options win" {
    export ICCL_CONFIG=cluster.yaml
    run -0 srun --iccl -n4 "${where[@]}"
    expect_lines {0,1,2}" n3" "3 n1"
    run -0 srun --iccl -N2 --ntasks-per-node=1 "${where[@]}"
    expect_lines "0 n3" "1 n1"
    run -0 srun --iccl -N2 -n2 "${SHOW[@]}" SLURMD_NODENAME
    expect_lines n1 n3
    run -0 srun --iccl -n9 "${SHOW[@]}" WORLD_SIZE SLURM_JOB_NODELIST
    expect_one_value 9 '9 n\[1-3\]'
    run -0 srun --iccl-log=debug -w n2 "${show[@]}"
    expect_lines "0 0 n2 all - debug"
    run -0 salloc --iccl -n2 srun "${where[@]}"
    expect_lines {0,1}" n3"
    printf 'slurm: {cpus-per-task: 4, time: 5}\nnodes: [{ip: n1, slots: 2}]\n' >wide.yaml
    run -0 salloc --iccl-config=wide.yaml -c1 srun printenv SLURM_CPUS_ON_NODE
    expect_lines 2 2
    run -0 srun --iccl-config=none "${SHOW[@]}" WHO
    expect_lines -
}

@test "the file's backend decides the MPI type, below the environment and the options" {
    printf 'iccl: {backend: mpich}\ncolour: blue\nnodes: [{ip: n1, slots: 1}]\n' >cluster.yaml
    run -0 srun --iccl-config=cluster.yaml "${SHOW[@]}" SLURM_MPI_TYPE SLURM_ICCL_WARNED
    [[ ${#lines[@]} == 2 && ${lines[0]} == *"'colour' is ignored"* && ${lines[1]} == "pmi2 -" ]]
    [[ $(icclrun printenv SLURM_MPI_TYPE) == pmi2 ]]
    [[ $(ICCL_BACKEND=native icclrun printenv SLURM_MPI_TYPE) == pmix* ]]
    [[ $(srun --iccl-config=cluster.yaml --iccl-backend=ompi printenv SLURM_MPI_TYPE) == pmix* ]]
}

@test "nodes with different options become a heterogeneous job" {
    cat >cluster.yaml <<'END'
nodes:
  - {ip: "n[3,2]", slots: 1, slurm: {cpus-per-task: 2}}
  - {ip: n1, slots: 1}
END
    app=(sh -c 'echo $RANK $SLURMD_NODENAME ${SLURM_CPUS_PER_TASK-1}; exec "$0"' "$ICCL_BUILD/examples/gather")
    run -0 --separate-stderr icclrun "${app[@]}"
    expect_lines "0 n3 2" "1 n2 2" "2 n1 1" "gather on 3 ranks: OK"
    icclrun --sbatch "${app[@]}" >job.sh
    eventually job_is_over "$(sbatch --parsable --output=out job.sh)"
    run -0 cat out
    expect_lines "0 n3 2" "1 n2 2" "2 n1 1" "gather on 3 ranks: OK"
    run ! sbatch --iccl-config=cluster.yaml --wrap=true
    expect_text "cluster.yaml:3: this node has other slurm: options"
    expect_text "use icclrun --sbatch"
}

@test "a file with every field builds once for each type, and runs" {
    cat >cluster.yaml <<'END'
common_dir: ../project
common_user: somebody
install_dir: ../prefix
cmake_flags: -DWORD=global
launcher_script: ./wrap
backend_args: {--mca: [pml ucx, btl ^openib], -x: A=b, --bind-to: none}
backend_env: {B: c}
slurm: {partition: mini, exclusive: false}
iccl: {backend: native}
colour: blue
nodes:
  - ip: n[1-2]
    type: cpu
    slots: 1
  - {ip: n3, user: other, dir: ../project, type: b, slots: 1, cmake_flags: -DWORD=own, backend_env: {B: d}}
END
    mkdir ../project
    cat >../project/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.13)
project(app NONE)
file(APPEND ${CMAKE_BINARY_DIR}/word "${WORD} $ENV{SLURMD_NODENAME}")
END
    printf '#!/bin/sh\necho = $RANK $A $B $OMPI_MCA_pml $(cat "$ICCL_BUILD_DIR/$1")\n' >wrap
    chmod +x wrap
    sed -i "s|\.\./|$BATS_TEST_TMPDIR/|" cluster.yaml
    run -0 icclrun --build word
    [[ $(grep -c warning: <<<"$output") == 3 ]]
    expect_text "cluster.yaml:2: warning: the job runs as"
    expect_text "cluster.yaml:6: warning: --bind-to is ignored"
    output=$(grep '^=' <<<"$output")
    expect_lines "= "{0,1}" b c ucx global n1" "= 2 b d ucx own n3"
}

# bats test_tags=root
@test "nodes are checked against Slurm's" {
    need_namespaces
    echo 'nodes: [{ip: 10.77.0.2, slots: 1}]' >cluster.yaml
    run -3 icclrun sh -c 'echo $SLURMD_NODENAME; exit 3'
    expect_text n2
    echo 'nodes: [{ip: localhost, slots: 1}]' >cluster.yaml
    run -0 "$MINICLUSTER_DIR/on" n3 srun -Q --iccl-config=cluster.yaml "${where[@]}"
    expect_lines "0 n3"
    printf 'nodes:\n- ip: n2\n- ip: 10.77.0.2\n' >cluster.yaml
    run ! srun --iccl-config=cluster.yaml true
    expect_text "cluster.yaml:3: '10.77.0.2' is node n2, which is already on line 2"
    echo 'nodes: [{ip: m3}]' >cluster.yaml
    run ! icclrun true
    expect_text "cluster.yaml:1: Slurm has no node 'm3'; the nearest is 'n3'"
    echo 'nodes: [{ip: n1, slots: 9}]' >cluster.yaml
    run ! sbatch --iccl-config=cluster.yaml --wrap=true
    expect_text "cluster.yaml:1: 9 slots need 9 CPUs, and n1 has 8"
}

# bats test_tags=root
@test "an ordinary user's file is read as that user, and one that only root may read is refused" {
    need_namespaces
    install -m 644 cluster.yaml "$MINICLUSTER_DIR/open.yaml"
    install -m 600 cluster.yaml "$MINICLUSTER_DIR/root.yaml"
    as_user=(timeout -k 2 60 "${AS_NOBODY[@]}")
    run -0 "${as_user[@]}" srun -Q --iccl-config="$MINICLUSTER_DIR/open.yaml" "${show[@]}"
    expect_lines "${ranks[@]}"
    for command in "srun true" "salloc true" "sbatch --wrap=true"; do
        run ! "${as_user[@]}" "${command% *}" --iccl-config="$MINICLUSTER_DIR/root.yaml" "${command#* }"
        expect_text "root.yaml: Permission denied"
    done
    # A node opens no file, even if the option gets past the client.
    run -0 "${as_user[@]}" _SLURM_SPANK_OPTION_iccl_iccl_config="$MINICLUSTER_DIR/root.yaml" \
        srun -Q "${SHOW[@]}" RANK WHO
    expect_lines "0 -"
    expect_no_node_drained
}

@test "icclrun -n starts ranks of its own inside a task" {
    run -0 srun --iccl -N2 icclrun -n 3 "$ICCL_BUILD/examples/all_reduce"
    expect_one_value 2 "all_reduce on 3 ranks: OK"
}

@test "examples/run covers the file's nodes" {
    run -0 "$TOP/examples/run" all_reduce send_recv
    expect_text "2 passed, 0 failed"
    grep -x "all_reduce on 6 ranks: OK" example_logs/all_reduce.log
}
