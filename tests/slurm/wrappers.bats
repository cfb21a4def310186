#!/usr/bin/env bats
# What may stand between srun and a rank: a script, a namespace, a limit or another launcher.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables, and bats sets $output

load helpers

APP=$ICCL_BUILD/examples/all_reduce
FAULTY=$ICCL_BUILD/tests/faults/rank
TWO_BY_TWO=(-w "n1,n2" -n4 --ntasks-per-node=2)
OK="all_reduce on 4 ranks: OK"
# PMIx admits only the job's user. The kernel still knows this one as that.
AS_ANOTHER=(unshare --user --map-user=77 --map-group=77)

setup_file() {
    need_cluster
    export ICCL_TIMEOUT=30 ASAN_OPTIONS=detect_leaks=0 # MPI's leaks are not ours
}

@test "programs run in turn in one task, at uneven speeds" {
    turns='for i in 1 2 3 4; do "$0" || exit; sleep 0.0$(((PMIX_RANK + i) % 4 * 3)); done'
    run -0 srun --iccl "${TWO_BY_TWO[@]}" sh -c "$turns" "$APP"
    expect_one_value 4 "$OK"
    run -0 srun --mpi=pmix -N1 -n4 sh -c "$turns" "$APP"
    expect_one_value 4 "$OK"
    run -0 mpirun -n 4 sh -c "$turns" "$APP"
    expect_one_value 4 "$OK"
}

@test "an Open MPI program runs before ours in a task, and another after" {
    OMPI_MCA_mpi_yield_when_idle=1 run -0 srun --iccl "${TWO_BY_TWO[@]}" \
        sh -c '"$1" progress && "$0" && "$1" progress' \
        "$APP" "$ICCL_BUILD/tests/intercept/program_ompi"
    expect_lines "progress: ok"{,} "$OK"
}

@test "a user namespace is no obstacle" {
    run -0 srun --iccl-log=info "${TWO_BY_TWO[@]}" "${AS_ANOTHER[@]}" "$APP"
    expect_text "4 ranks, started through launcher environment"
    expect_text "$OK"
    run ! srun --mpi=pmix -n2 "${AS_ANOTHER[@]}" "$APP"
    expect_text "admits no rank whose user or group differs from the job's"
    expect_text "add --iccl to srun"
}

@test "if some ranks cannot use PMIx, all meet without it" {
    only='case " $0 " in *" $RANK "*) exec $1 "$2" ;; esac; exec "$2"'
    for way in "0:${AS_ANOTHER[*]}" "2 3:env -u PMIX_NAMESPACE" \
        "1:env PMIX_SERVER_URI41=x.1;tcp4://127.0.0.1:1 PMIX_MCA_ptl_base_max_retries=0"; do
        run -0 srun --iccl-log=info "${TWO_BY_TWO[@]}" sh -c "$only" "${way%%:*}" "${way#*:}" "$APP"
        expect_text "4 ranks, started through launcher environment"
        expect_text "$OK"
    done
}

@test "an outer step's PMIx, or an outer mpiexec, is not taken for ours" {
    inner=(srun --overlap -N2 -n4 --iccl --mpi=none "$APP")
    run -0 salloc -N2 -n4 srun -N1 -n1 --mpi=pmix "${inner[@]}"
    expect_lines "$OK"
    for option in --iccl --mpi=pmix; do
        run -0 timeout -k 2 60 mpiexec.mpich -n 1 srun --quiet "$option" "${TWO_BY_TWO[@]}" "$APP"
        expect_lines "$OK"
    done
}

@test "a late rank does not draw the others from PMIx" {
    run -0 srun --iccl-log=info "${TWO_BY_TWO[@]}" sh -c '[ $RANK != 3 ] || sleep 1.5; exec "$0"' "$APP"
    expect_text "4 ranks, started through PMIx"
    expect_text "$OK"
}

@test "tasks that have lost their variables do not pass for jobs of one rank" {
    for wrapper in "env -i" "unshare -Urpf env -i"; do
        read -ra words <<<"$wrapper"
        run ! srun --iccl -n3 "${words[@]}" "$FAULTY"
        [[ $(grep -c "result 5 .*one of the 3 tasks of an srun --iccl, but a wrapper" <<<"$output") == 3 ]]
    done
    run -0 srun --iccl -n1 env -i "$FAULTY"
    [[ $output != *iccl:* ]]
    RANK=0 LOCAL_RANK=0 WORLD_SIZE=1 run -0 srun --iccl --mpi=none -n2 "$APP"
    [[ $(grep -c "warning: the step has 2 tasks, but this one is a job of one rank" <<<"$output") == 2 ]]
}

@test "either MPI's launcher may start the ranks, in a job or a task that has our options" {
    run -0 batch --iccl -N2 -n4 --export=ALL,OMPI_ALLOW_RUN_AS_ROOT=1,OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 <<END
mpirun.openmpi -n 4 --bind-to none '$APP' &&
    mpiexec.mpich -n 4 '$APP' &&
    srun -N1 -n1 mpiexec.mpich -launcher fork -hosts localhost -n 4 '$APP'
END
    [[ $(grep -c "ranks\?: OK" <<<"$output") == 3 && $(grep -c "$OK" <<<"$output") == 3 ]]
}

@test "with a PID namespace for each rank, a death is named within 5 s" {
    run srun --iccl -N1 -n3 unshare -Urpf sh -c '"$@"; exit 0' sh "$FAULTY" victim=1 fault=kill
    (($(awk '$2 == "result" && $3 == 6 && $5 < 5000 && /rank 1 on n. has exited or died/' \
        <<<"$output" | wc -l) == 2))
    # While it takes its node's shared memory.
    run srun --iccl --mpi=none -N1 -n3 unshare -Urpf sh -c '"$@"; exit 0' sh "$FAULTY" victim=1 fault=kill at=-2
    expect_text "rank 1 on this node has exited or died during start-up"
}

@test "namespaces that cost speed are named once, and others are not" {
    run -0 srun --iccl "${TWO_BY_TWO[@]}" unshare -Urpf "$APP"
    [[ $(grep -c "warning: the ranks on n1 are in different user or PID namespaces" <<<"$output") == 1 ]]
    run -0 srun --iccl -N3 unshare -Urpf "$APP"
    expect_lines "all_reduce on 3 ranks: OK"
}

@test "ranks of a node in different network namespaces are told that they use TCP" {
    need_namespaces
    run -0 srun --iccl -w n1,n2 env SLURMD_NODENAME=twice "$APP"
    expect_text "warning: the ranks on twice are in different network namespaces, so they use TCP"
    expect_text "all_reduce on 2 ranks: OK"
}

@test "a rank without a network says so at once" {
    need_namespaces
    run ! srun --iccl-timeout=1h -N1 -n2 unshare -n sh -c 'ip link set lo up && exec "$0"' "$APP"
    expect_text "this process has no network but loopback; give a container the host's network"
}

@test "a rank 0 that is not at its node's address, as behind NAT, says so before the time-out" {
    need_namespaces
    MASTER_ADDR=10.77.0.200 run ! srun --iccl-timeout=12 --mpi=none -N1 -n2 "$ICCL_BUILD/tests/ccl/rank" sum 8
    expect_text "cannot reach itself there; check MASTER_ADDR"
}

@test "under a limit on address space, MemAlloc's buffers are copied" {
    run -0 srun --iccl -N1 -n4 prlimit --as=300000000 "$ICCL_BUILD/tests/ccl/rank" sum 8
    [[ -z $output ]]
}
