#!/usr/bin/env bats
# The checks of the tarball that are too slow for every commit.
bats_require_minimum_version 1.5.0
load build

setup_file() {
    build tarball
}

@test "make distcheck passes with no optional package" {
    build distcheck
    built distcheck
    grep -E '^  ucx +no ' "$WORK/distcheck.log"
}

@test "from the RPM packages: the main job runs" {
    build rpms
    built rpms
    cd "$BATS_TEST_TMPDIR"
    for package in "$WORK"/clone/build/packages/rpm/RPMS/*/*.rpm; do
        rpm2archive - <"$package" | tar -xz
    done
    lib=$(dirname "$PWD"/usr/lib*/libinfiniccl.so)
    cc -Iusr/include usr/share/doc/infiniccl-devel*/examples/all_reduce.c -L"$lib" -linfiniccl
    LD_LIBRARY_PATH=$lib run -0 --separate-stderr timeout -k 5 120 "$SOURCE/contrib/minicluster" \
        -N 2 --plugin "$lib/slurm/spank_iccl.so" -- srun -N2 -n4 --iccl ./a.out
    [[ $output == "all_reduce on 4 ranks: OK" ]]
}
