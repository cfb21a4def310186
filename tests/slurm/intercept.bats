#!/usr/bin/env bats
# --iccl-intercept, with programs that were not written for us.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables, and bats sets $output

# shellcheck disable=SC2030,SC2031 # teardown runs in the shell of its test
load helpers
load ../standins/standins
load ../intercept/nccl/build

PROGRAM=$ICCL_BUILD/tests/intercept/program

setup_file() {
    need_cluster
    # The nodes claim more CPUs than there are, so Open MPI would spin.
    export ICCL_TIMEOUT=60 OMPI_MCA_mpi_yield_when_idle=1
    export ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    OURS=$MINICLUSTER_DIR/intercept
}

# count_calls FOLDER NAME: how many such calls libinfiniccl ran.
count_calls() {
    "$ICCL_BUILD/bin/iccl-report" "$1" >/dev/null
    jq --arg name "$2" '[.traceEvents[] | select(.name == $name and .args.algorithm)] | length' \
        "$1/trace.perfetto.json"
}

@test "only the task is preloaded, and the user's libraries stay" {
    LD_PRELOAD='libm.so.6 libdl.so.2' run -0 srun --iccl-intercept=both \
        sh -c 'echo "$LD_PRELOAD"; grep -c intercept_ /proc/$PPID/maps || true'
    expect_lines "${OURS}_mpi.so:${OURS}_nccl.so:libm.so.6:libdl.so.2" 0
    run -0 srun --export=NONE --iccl-intercept=NCCL "${SHOW[@]}" LD_PRELOAD
    expect_lines "${OURS}_nccl.so"
    run ! srun --iccl-intercept=gloo true
    expect_text "'gloo' is not a valid intercept; use none, or any of mpi, nccl"
}

@test "a batch job's steps inherit it once, and can turn it off" {
    run -0 batch --iccl-intercept=mpi <<'END'
echo "script $LD_PRELOAD"
srun sh -c 'echo "step $LD_PRELOAD"'
srun --iccl-intercept=none sh -c 'echo "off ${LD_PRELOAD--}"'
END
    expect_lines "script ${OURS}_mpi.so" "step ${OURS}_mpi.so" "off -"
}

@test "a container of pyxis that we cannot see into gets one warning" {
    _SLURM_SPANK_OPTION_pyxis_container_image=any run -0 srun -n2 --iccl-intercept=mpi true
    [[ $(grep -c "the tasks run without --iccl-intercept unless their container" <<<"$output") == 1 ]]
    _SLURM_SPANK_OPTION_pyxis_container_image=any run -0 srun --iccl-intercept=none true
    [[ $output != *iccl:* ]]
    # Nor is the image's PYTHONPATH at risk.
    _SLURM_SPANK_OPTION_pyxis_container_image=any PYTHONPATH=${OURS}_torch run -0 srun \
        --iccl-intercept=torch "${SHOW[@]}" ICCL_INTERCEPT PYTHONPATH
    expect_lines "torch -"
}

@test "the site's default MPI type stays" {
    cp "$MINICLUSTER_DIR"/*.conf .
    sed -i 's/^MpiDefault=.*/MpiDefault=pmi2/' slurm.conf
    SLURM_CONF=$PWD/slurm.conf run -0 srun --iccl-log=warn --iccl-intercept=mpi "${SHOW[@]}" PMI_RANK PMIX_RANK
    expect_lines "0 -"
    # PyTorch starts no MPI of its own.
    SLURM_CONF=$PWD/slurm.conf run -0 srun --iccl-intercept=torch "${SHOW[@]}" PMI_RANK PMIX_RANK
    expect_lines "- 0"
}

@test "torch preloads nothing, and a job's steps get its folder once and last" {
    PYTHONPATH=/own run -0 batch --iccl-intercept=torch <<'END'
echo "script $PYTHONPATH ${LD_PRELOAD--}"
show='echo "$ICCL_INTERCEPT|${APPTAINERENV_ICCL_INTERCEPT--}|$PYTHONPATH|${LD_PRELOAD--}"'
PYTHONPATH=$PYTHONPATH:/later srun --iccl-intercept='Torch, mpi' sh -c "$show"
srun --iccl-intercept=none sh -c "$show"
END
    expect_lines "script /own:${OURS}_torch -" "none|-|/own|-" \
        "Torch, mpi|Torch, mpi|/own:/later:${OURS}_torch|${OURS}_mpi.so"
}

@test "each node warns once of a Python without the package" {
    run -0 srun -N2 -n4 --export=NONE --iccl-intercept=torch /usr/bin/python3 "$TOP/tests/intercept/import_torch.py"
    expect_one_value 2 "iccl: warning: .* /usr/bin/python3 lacks the package infiniccl, .*"
}

@test "a job that has turned PyTorch's autoloading off gets one warning" {
    TORCH_DEVICE_BACKEND_AUTOLOAD=0 run -0 srun -n2 --iccl-intercept=torch true
    expect_one_value 1 ".*iccl: warning: .* TORCH_DEVICE_BACKEND_AUTOLOAD keeps PyTorch from .*"
}

@test "an Open MPI program behind a shell script, on uneven nodes" {
    run -0 srun -N2 -n3 --iccl-intercept=mpi sh -c '"$0" "$@"' "${PROGRAM}_ompi" routed values subsets progress background ahead
    expect_lines {routed,values,subsets,progress,background,ahead}": ok"
}

@test "an MPICH program needs pmi2, and is told so" {
    # Between nodes, a program's own MPI_Finalize hangs now and then in Debian's MPICH.
    run -0 srun -N1 -n2 --mpi=pmi2 --iccl-intercept=mpi "${PROGRAM}_mpich" routed progress
    expect_lines {routed,progress}": ok"
    run srun -N2 --iccl-intercept=mpi "${PROGRAM}_mpich"
    expect_text "MPICH runs this one as a job of its own; add --mpi=pmi2 to srun"
}

@test "Debian's mpi4py" {
    run -0 srun -N2 -n4 --iccl-intercept=mpi --iccl-profile=profile --iccl-deterministic=yes \
        /usr/bin/python3 "$TOP/tests/intercept/with_mpi4py.py"
    expect_lines "4 ranks: ok"
    (($(count_calls profile AllReduce) == 8)) # on each rank, for the world and for its half
}

@test "--iccl-compress applies, within its bound" {
    run -0 srun -N2 --iccl-intercept=mpi --iccl-compress=abs:1e-3 --iccl-compress-when=always \
        --iccl-compress-calls=all "${PROGRAM}_ompi" smooth
    awk '$1 == "errors" && $2 > 1e-5 && $2 <= 1e-3 && $3 > 1e-5 && $3 <= 1e-3 { good = 1 }
        END { exit !good }' <<<"$output"
}

@test "an NCCL program runs compressed between nodes, within the bound" {
    has_kernels || export ICCL_BACKEND=native
    build_on_standin program nvidia
    use_standin nvidia 4
    SUMS=1e-3 run -0 srun -N2 -n3 --gpus-per-node=2 --iccl-intercept=nccl --iccl-compress=abs:1e-3 \
        --iccl-compress-when=always ./program sums mixed_group
    expect_text "results are approximate from AllReduce #1 on"
    expect_text "mixed_group: ok"
}

@test "iccl-status names the rank that the others wait for" {
    JOB=$(sbatch --parsable --output=/dev/null -N2 -n3 --iccl-intercept=mpi --wrap="srun '${PROGRAM}_ompi' absent")
    names_it() {
        run "$ICCL_BUILD/bin/iccl-status" "$JOB"
        [[ $output == "never entered: rank 2 on n2 has not entered AllReduce #2;"* ]]
    }
    eventually names_it || expect_text "never entered"
}

teardown() {
    [[ ${JOB-} ]] || return 0
    scancel --signal=KILL "$JOB"
    scancel "$JOB"
    eventually job_is_over "$JOB"
}
