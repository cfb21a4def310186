#!/usr/bin/env bats
# Our options turn PMIx on, and nothing else does.
# shellcheck disable=SC2016 # tasks expand their own variables

load helpers

setup_file() {
    need_cluster
}

@test "any option turns PMIx on" {
    for option in --iccl --iccl-log=warn --iccl-time=9; do
        run -0 srun -N 2 -J name "$option" "${SHOW[@]}" SLURM_MPI_TYPE PMIX_RANK
        expect_lines "pmix 0" "pmix 1"
    done
}

@test "the mpich backend gets pmi2, wherever it is chosen" {
    run -0 srun --iccl --iccl-backend=MPICH --iccl-log=warn "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmi2
    ICCL_BACKEND=mpich run -0 srun --iccl "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmi2
    ICCL_BACKEND=mpich run -0 srun --iccl --iccl-backend=ompi "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmix
    run -0 srun --iccl-backend=mpich --mpi=pmix "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmix
    run -0 batch --iccl-backend=mpich <<<'srun printenv SLURM_MPI_TYPE
        srun --iccl-backend=native printenv SLURM_MPI_TYPE'
    [[ $output == $'pmi2\npmix' ]]
}

@test "an explicit --mpi wins, before or after" {
    run -0 srun --mpi=pmi2 --iccl "${SHOW[@]}" PMIX_RANK PMI_RANK RANK
    expect_lines "- 0 0"
    run -0 srun --iccl --mpi=none "${SHOW[@]}" PMIX_RANK PMI_RANK RANK
    expect_lines "- - 0"
}

@test "SLURM_MPI_TYPE stays, unless it is none" {
    SLURM_MPI_TYPE=pmi2 run -0 srun --iccl "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmi2
    SLURM_MPI_TYPE=none run -0 srun --iccl "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmix
}

@test "the program's own arguments are not ours" {
    run -0 srun --unbuffered sh -c 'echo "${PMIX_RANK--} ${RANK--} $*"' sh --iccl --iccl-log=loud
    expect_lines "- - --iccl --iccl-log=loud"
    run -0 srun -J --iccl "${SHOW[@]}" SLURM_JOB_NAME PMIX_RANK RANK
    expect_lines "--iccl - -"
}

@test "srun starts anew only where it must" {
    started_with=(sh -c 'grep -zo "^SLURM_MPI_TYPE=.*" "/proc/$(pgrep -of "^srun .*$0")/environ" | tr -d "\0"')
    run -0 srun --iccl-log=warn --iccl-timeout=9 "${started_with[@]}" "first$$"
    [[ -z $output ]]
    run -0 srun --iccl --iccl-backend=mpich "${started_with[@]}" "second$$"
    expect_lines SLURM_MPI_TYPE=pmi2
    run -0 srun --iccl --mpi=pmix --iccl-backend=mpich "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines pmix
}

@test "arguments, environment, input and status pass through srun's restart" {
    SLURM_MPI_TYPE=none ODD=$'a=b\n c' run -7 --separate-stderr srun --iccl \
        sh -c 'printf "[%s]" "$@" "$ODD" "$(cat)"; exit 7' sh '' 'x y' '' <<<input
    [[ $output == $'[][x y][][a=b\n c][input]' ]]
}

# use_conf LINE: this test's commands read the cluster's configuration with one more line.
use_conf() {
    cp "$MINICLUSTER_DIR"/*.conf "$BATS_TEST_TMPDIR"
    export SLURM_CONF=$BATS_TEST_TMPDIR/slurm.conf
    sed -i "/^${1%%=*}=/d" "$SLURM_CONF"
    echo "$1" >>"$SLURM_CONF"
}

@test "the site's default pmix version stays" {
    version=$(srun --mpi=list 2>&1 | grep -om1 'pmix_v[0-9]*' | head -1)
    use_conf "MpiDefault=$version"
    run -0 srun --iccl "${SHOW[@]}" SLURM_MPI_TYPE
    expect_lines "$version"
}

@test "a site without the pmix plugin is told so, and the remedy works" {
    plugins=$(scontrol show config | awk '$1 == "PluginDir" { print $3 }')
    mkdir "$BATS_TEST_TMPDIR/plugins"
    ln -s "$plugins"/*.so "$BATS_TEST_TMPDIR/plugins"
    rm "$BATS_TEST_TMPDIR"/plugins/mpi_pmix*
    use_conf "PluginDir=$BATS_TEST_TMPDIR/plugins"
    run ! srun --iccl true
    expect_text "this Slurm has no pmix plugin; add --mpi=pmi2"
    run -0 srun --iccl --mpi=pmi2 "${SHOW[@]}" RANK
    expect_lines 0
    run -0 srun echo --iccl
    expect_lines --iccl
}
