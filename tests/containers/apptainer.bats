#!/usr/bin/env bats
# Jobs in Apptainer's containers. The image is Debian 13 with Open MPI, and has no InfiniCCL.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables, and bats sets $output

load ../slurm/helpers

TWO_BY_TWO=(-w "n1,n2" -n4 --ntasks-per-node=2)
OK="all_reduce on 4 ranks: OK"

setup_file() {
    need_cluster
    if ! command -v apptainer >/dev/null; then
        [[ -z ${CI-} ]] || { echo "CI needs apptainer or micromamba" && return 1; }
        skip "needs apptainer, or micromamba to install it"
    fi
    # A job's own folder, as a user would bring it. The minicluster's is visible in few containers.
    export JOB=$MINICLUSTER_DIR/job ICCL_TIMEOUT=30
    mkdir -p "$JOB/lib"
    cp -P "$ICCL_BUILD"/.libs/libinfiniccl.so* "$JOB/lib"
    cp "$ICCL_BUILD"/{examples/.libs/all_reduce,tests/intercept/program_ompi} "$JOB"
    cp "$ICCL_BUILD"/tests/{faults/.libs/rank,mpi/.libs/app_ompi} "$ICCL_BUILD/bin/iccl-status" "$JOB"
    # The plugin's own folder, where the minicluster has only left links into the build.
    cp --remove-destination "$ICCL_BUILD"/.libs/{{intercept,route,mpi}_*.so,libinfiniccl.so.0} \
        "$MINICLUSTER_DIR"
    chown -R nobody "$JOB"
}

as_user() {
    "${AS_NOBODY[@]}" env -C "$JOB" HOME="$JOB" "$@"
}

# launch SRUN_OPTION... -- APPTAINER_OPTION... -- COMMAND...
launch() {
    local words=() word parts=0
    for word; do
        if [[ $word != -- ]]; then
            words+=("$word")
        elif ((parts++ == 0)); then
            words+=("${EXEC[@]}")
        else
            words+=("${image:-$IMAGE}")
        fi
    done
    as_user timeout -k 2 60 srun --quiet "${words[@]}"
}

setup() {
    EXEC=(apptainer --silent exec --bind "$JOB" --pwd "$JOB" --env LD_LIBRARY_PATH="$JOB/lib")
}

teardown() {
    [[ -z ${job-} ]] || scancel --signal=KILL "$job"
}

@test "in every mode the tasks are one job, and have the options" {
    for mode in "" --cleanenv --contain --containall --compat --fakeroot "--fakeroot --containall" \
        --userns --pid --ipc --uts --writable-tmpfs --sharens "--cleanenv --env-file /dev/null"; do
        read -ra options <<<"$mode"
        run -0 launch --iccl-log=info "${TWO_BY_TWO[@]}" -- "${options[@]}" -- ./all_reduce
        expect_text "native backend on 2 nodes"
        expect_text "$OK"
    done
}

@test "PMIx serves inside, though its folder is hidden" {
    run -0 launch --iccl-log=info "${TWO_BY_TWO[@]}" -- --containall -- sh -c './all_reduce && ./all_reduce'
    [[ $(grep -c "4 ranks, started through PMIx" <<<"$output") == 2 && $output != *"PMIX ERROR"* ]]
}

@test "some ranks may be inside and some outside" {
    for mode in --containall --fakeroot; do
        LD_LIBRARY_PATH=$JOB/lib run -0 as_user timeout -k 2 60 srun --quiet --iccl "${TWO_BY_TWO[@]}" \
            sh -c '[ $RANK = 1 ] || exec ./all_reduce; exec "$@"' sh "${EXEC[@]}" "$mode" "$IMAGE" ./all_reduce
        expect_text "$OK"
    done
}

@test "a value gets inside as it is, and the latest one does" {
    text='a $(false) `false` \ "b" $HOME'
    for mode in --contain --cleanenv; do
        run -0 launch --iccl-profile="$text" -- "$mode" -- printenv ICCL_PROFILE
        expect_lines "$text"
    done
    run -0 launch --iccl-profile="$text" -- --compat --env-file /dev/null -- ./all_reduce
    [[ -d $JOB/$text ]]
    show=(-- "${SHOW[@]}" ICCL_LOG RANK)
    run -0 launch --iccl-log=info env ICCL_LOG=debug RANK=7 -- --cleanenv "${show[@]}"
    expect_lines "debug 7"
    run -0 launch --iccl-log=info env ICCL_LOG=debug RANK=7 -- --env-file /dev/null "${show[@]}"
    expect_lines "debug 7"
    for prefix in APPTAINER SINGULARITY; do
        run -0 launch --iccl-log=info env "${prefix}ENV_ICCL_LOG=error" -- --cleanenv "${show[@]}"
        expect_lines "error 0"
    done
    echo RANK=9 >"$JOB/own.env"
    SINGULARITY_ENV_FILE=own.env run -0 launch --iccl-log=info -- "${show[@]}"
    expect_lines "info 9"
    run -0 launch --iccl-log=info -- --env ICCL_LOG=error "${show[@]}"
    expect_lines "error 0"
}

@test "a job without our options, and a lone task, get nothing of Slurm's inside" {
    run -0 launch -n2 -- --cleanenv -- "${SHOW[@]}" RANK SLURM_PROCID
    expect_one_value 2 "- -"
    run -0 launch --iccl -n1 -- --cleanenv -- "${SHOW[@]}" RANK SLURM_PROCID PMIX_RANK
    expect_lines "0 - -"
}

@test "an unmodified MPI program is intercepted, with the host's libraries" {
    # Open MPI's own shared memory needs one /dev/shm.
    export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_btl=self,tcp
    for mode in --contain --containall; do
        run -0 launch --iccl-intercept=mpi "${TWO_BY_TWO[@]}" -- "$mode" \
            --env LD_LIBRARY_PATH=/none -- ./program_ompi routed subsets
        expect_text "routed: ok"
        expect_text "subsets: ok"
        [[ $output != *"cannot be preloaded"* ]]
    done
}

@test "Python sees that torch is intercepted, and keeps the image's PYTHONPATH" {
    # As in an image from a Dockerfile. Apptainer applies its own variables after the second file.
    mkdir "$JOB/env"
    echo 'export PYTHONPATH="${PYTHONPATH:-/image}"' >"$JOB/env/10-docker2singularity.sh"
    touch "$JOB/env/99-base.sh"
    for mode in "" --compat "--cleanenv --env-file /dev/null"; do
        read -ra options <<<"$mode"
        run -0 launch --iccl-intercept=nccl,torch -- "${options[@]}" \
            --bind "$JOB/env:/.singularity.d/env" -- "${SHOW[@]}" ICCL_INTERCEPT PYTHONPATH
        expect_lines "nccl,torch /image"
    done
}

@test "an image that lacks a library of ours is told so" {
    hidden=$(cd "$IMAGE" && realpath --relative-to=. usr/lib/*/libzstd.so.1)
    run launch --iccl-intercept=mpi -N2 -- --bind "/dev/null:/$hidden" -- ./program_ompi values
    expect_text "not intercepting: "
    expect_text "libzstd.so.1"
}

@test "the image's Open MPI starts after us" {
    run -0 launch --iccl -N2 -- --cleanenv -- ./app_ompi iccl
    expect_lines "rank "{"0 0","1 1"}" sum 3 3"
}

@test "a death is named within 5 s" {
    run launch --iccl -N1 -n3 -- --containall -- sh -c './rank victim=1 fault=kill; exit 0'
    (($(awk '$2 == "result" && $3 == 6 && $5 < 5000 && /rank 1 on n. has exited or died/' \
        <<<"$output" | wc -l) == 2))
}

@test "the cost of separate containers is named, and the remedy works" {
    run -0 launch --iccl -N1 -n4 -- -- ./all_reduce
    expect_text "large calls are slower; give them one container, as with \`apptainer exec --sharens\`"
    run -0 launch --iccl-log=info -N1 -n4 -- --sharens -- ./all_reduce
    expect_text "process_vm_readv is allowed"
    [[ $output != *warning* ]]
}

@test "a container without a network fails at once, and says why" {
    run ! launch --iccl-timeout=1h -N2 -- --net --network none -- ./all_reduce
    expect_text "give a container the host's network"
}

@test "iccl-status sees into containers" {
    job=$(as_user sbatch --parsable --output=/dev/null --iccl -w n1 -n2 \
        --wrap="srun ${EXEC[*]} --containall $IMAGE ./rank victim=1 fault=absent")
    names_it() {
        run as_user ./iccl-status "$job"
        [[ $output == "never entered: rank 1 on n1 "* ]]
    }
    eventually names_it || expect_text "never entered"
}

# Just enough for a shell and our example.
build_sif() {
    local root=$BATS_TEST_TMPDIR/root
    mkdir -p "$root"/{bin,etc}
    cp /bin/sh "$root/bin"
    LD_LIBRARY_PATH=$JOB/lib ldd /bin/sh "$JOB/all_reduce" | grep -oP '\s\K(/usr)?/lib\S*' |
        sort -u | xargs cp --parents --target-directory "$root"
    apptainer --silent build "$JOB/small.sif" "$root"
}

@test "a SIF file serves, and so does an instance of it for the ranks of a node" {
    build_sif
    export APPTAINER_UNSQUASH=1 # this user may have no /dev/fuse
    image=small.sif run -0 launch --iccl "${TWO_BY_TWO[@]}" -- --containall -- ./all_reduce
    expect_text "$OK"
    run -0 as_user timeout -k 2 60 srun --quiet --iccl -K1 -N1 -n3 sh -ec '
        [ $RANK != 0 ] || { apptainer -s instance start --bind "$PWD" "$0" shared && touch started; }
        until [ -e started ]; do sleep 0.1; done
        apptainer -s exec --cleanenv --env LD_LIBRARY_PATH="$PWD/lib" instance://shared "$PWD/all_reduce"
        touch "ended$RANK"
        until [ -e ended1 ] && [ -e ended2 ]; do sleep 0.1; done
        [ $RANK != 0 ] || apptainer -s instance stop --force shared' small.sif
    expect_lines "all_reduce on 3 ranks: OK"
}
