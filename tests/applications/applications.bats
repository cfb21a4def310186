#!/usr/bin/env bats
# Debian's MPI programs, with and without us, on `contrib/minicluster -N 2 --rate 1gbit`.
# shellcheck disable=SC2154 # bats sets $output

load ../slurm/helpers

setup_file() {
    # The nodes claim more CPUs than there are, so Open MPI would spin.
    export OMPI_MCA_mpi_yield_when_idle=1 ICCL_TIMEOUT=30
}

application() { "$BATS_TEST_DIRNAME/application" "$NAME" "$@"; }

# enter NAME: goes to its folder. The first test to come runs it without us.
enter() {
    NAME=$1
    mkdir -p "$BATS_FILE_TMPDIR/$NAME"
    cd "$BATS_FILE_TMPDIR/$NAME" || return
    [[ ! -s result.plain ]] || return 0
    application prepare short
    application run
    application digits >digits.plain
    application result >result.plain
}

# figures FOLDER FILTER: the filter holds for that profile.
figures() { "$ICCL_BUILD/bin/iccl-report" --json "$1" | jq -e ".runs[0] | $2" >/dev/null; }

is_exact_and_ours() {
    enter "$1"
    application run --iccl-intercept=mpi --iccl-profile=exact
    application digits >digits.ours
    diff digits.plain digits.ours
    run -0 "$ICCL_BUILD/bin/iccl-report" exact
    [[ $output =~ MPI\ collectives:\ libinfiniccl\ ran\ ([0-9]+)\ of\ ([0-9]+)\ [^$'\n']* ]]
    echo "# $NAME: ${BASH_REMATCH[0]}" >&3
    ((100 * BASH_REMATCH[1] >= 99 * BASH_REMATCH[2]))
    figures exact '.mpi_collectives.complete and ([.ranks[].wire_bytes] | all(. > 0))'
}

# Leaves the relative change in its result in $CHANGE.
ends_under_a_codec() {
    enter "$1"
    application run --iccl-intercept=mpi --iccl-compress=rel:1e-3 --iccl-profile=lossy
    application digits >digits.lossy
    CHANGE=$(application change "$(<result.plain)")
    echo "# $NAME: rel:1e-3 changes the $(cut -d ' ' -f 2- result.plain) by $CHANGE" >&3
}

# has_large NAME: the lossy run made such calls of a size that a codec takes.
has_large() { figures lossy "any(.sizes[] | select(.name == \"$1\").points[]; .bytes >= 65536)"; }

@test "LAMMPS gives the same digits, and 99% of its collectives are ours" {
    is_exact_and_ours lammps
}

@test "LAMMPS reads its restart file under a lossy codec, which approximates its sums" {
    ends_under_a_codec lammps
    has_large MPI_Bcast
    has_large MPI_Allreduce
    awk -v change="$CHANGE" 'BEGIN { exit !(change > 0 && change < 1e-2) }'
}

@test "GROMACS gives the same digits, and 99% of its collectives are ours" {
    is_exact_and_ours gromacs
}

@test "GROMACS ends normally under a lossy codec" {
    ends_under_a_codec gromacs
}

@test "Quantum ESPRESSO gives the same digits, and 99% of its collectives are ours" {
    is_exact_and_ours espresso
}

@test "Quantum ESPRESSO converges under a lossy codec" {
    ends_under_a_codec espresso
}

@test "HPCC gives the same digits, and 99% of its collectives are ours" {
    is_exact_and_ours hpcc
}

@test "HPCC passes its own checks under a lossy codec" {
    ends_under_a_codec hpcc
}
