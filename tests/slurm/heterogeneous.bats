#!/usr/bin/env bats
# Jobs and steps with several components.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

@test "ranks, size and address span the job, wherever the option stands" {
    address=$(sinfo -h -n n3 -O NodeAddr:64 | tr -d ' ')
    # Rank 0 stays until all have started, as in any job that communicates.
    show=(bash -c 'mkdir -p "$0/$SLURM_JOB_ID" && cd "$_" && touch "$RANK"
        until [[ $(ls | wc -l) == "$WORLD_SIZE" ]]; do sleep 0.05; done; exec "$@"' "$BATS_TEST_TMPDIR"
        "${SHOW[@]}" RANK WORLD_SIZE LOCAL_WORLD_SIZE MASTER_ADDR ICCL_LOG SLURM_MPI_TYPE)
    run -0 het_srun -w n3 -n2 "${show[@]}" : --iccl-log=info -w n1 "${show[@]}"
    expect_lines {"0 3 2","1 3 2","2 3 1"}" $address info pmix"
    run -0 srun --mpi=pmi2 --iccl-log=info -w n3 -n2 "${show[@]}" : -w n1 "${show[@]}"
    expect_lines {"0 3 2","1 3 2","2 3 1"}" $address info pmi2"
    run -0 salloc -N3 srun --mpi=none --iccl -w n3 -n1 "${show[@]}" : -w n1 -n1 "${show[@]}"
    expect_lines {0,1}" 2 1 $address - -"
}

first_component_is_over() { # OUTPUT
    [[ -s $1 && $(squeue -h -s -o %N) != *n1* ]]
}

@test "a component may start after rank 0's has ended" {
    out=$BATS_TEST_TMPDIR/out slurmd=$(<"$MINICLUSTER_DIR/n3/slurmd.pid")
    kill -STOP "$slurmd"
    srun --iccl --mpi=pmi2 -w n1 echo early : -w n3 sh -c '! "$0"' "$ICCL_BUILD/examples/gather" \
        >"$out" 2>&1 3>&- &
    run eventually first_component_is_over "$out"
    kill -CONT "$slurmd"
    ((status == 0))
    wait $!
    run cat "$out"
    expect_text "MASTER_ADDR is not"
}

@test "without PMIx, a step that leaves out group 0 is told to set MASTER_ADDR" {
    step=(-w n1 : -w n2 : -w n3 srun --iccl --mpi=none --het-group='1,2')
    run ! salloc "${step[@]}" true
    expect_text "Slurm does not say which node has rank 0"
    MASTER_ADDR=n2 run -0 salloc "${step[@]}" "${SHOW[@]}" RANK MASTER_ADDR
    expect_lines {0,1}" n2"
}

@test "the first component's --mpi holds for all, wherever our option stands" {
    show=("${SHOW[@]}" SLURM_MPI_TYPE)
    run -0 srun --iccl --mpi=pmi2 -w n1 "${show[@]}" : -w n2 "${show[@]}" : -w n3 "${show[@]}"
    expect_one_value 3 pmi2
    run -0 srun --mpi=pmi2 -w n1 "${show[@]}" : --iccl -w n2 "${show[@]}" : -w n3 "${show[@]}"
    expect_one_value 3 pmi2
    run -0 srun -w n1 "${show[@]}" : --iccl-backend=mpich -w n2 "${show[@]}" : -w n3 "${show[@]}"
    expect_one_value 3 pmi2
}

@test "components share the port and the secret" {
    show=("${SHOW[@]}" MASTER_PORT ICCL_SECRET)
    run -0 het_srun --iccl-timeout=60 -w n1 "${show[@]}" : --iccl-timeout=1m -w n2 "${show[@]}"
    expect_one_value 2 '2[0-9]{4} [0-9a-f]{32}'
}

@test "components that disagree are refused" {
    run ! srun --iccl-log=info true : --iccl-log=debug true
    expect_text "--iccl-log is info in one component of the job and debug in a later one"
}

@test "sbatch wants the options in the first component" {
    run ! sbatch --wrap=true -n1 : -n1 --iccl
    expect_text "give them in the first component"
    run ! sbatch --wrap=true --iccl : --iccl-log=info
    expect_text "--iccl-log holds for the whole job"
}
