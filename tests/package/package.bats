#!/usr/bin/env bats
# The last commit as a site gets it: a clone, its tarball, and the Debian packages made from that.
# shellcheck disable=SC2016,SC2154 # inner shells expand their own variables, and bats sets stderr
bats_require_minimum_version 1.5.0
load build

setup_file() {
    export ICCL_TIMEOUT=60
    build tarball
    # Side by side, since the packages spend long on one core.
    build debs lintian &
    build clone
    wait "$!"
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp "$WORK"/clone/examples/{all_reduce.c,example.h} .
    # The spelling of programs that were written for InfiniCCL 0.1, besides ours.
    sed -i '1i #include "infiniccl.h"' all_reduce.c
    # A cluster with only the plugin that the installed fragment names.
    CLUSTER=(timeout -k 5 120 "$WORK/clone/contrib/minicluster" -N 2 --plugin none -- bash -ec
        'echo "include $0" >"$MINICLUSTER_DIR/plugstack.conf" && exec "$@"')
}

installed() {
    "$BATS_TEST_DIRNAME/installed" "$WORK/debs" "$@"
}

needs_debs_installed() {
    ((EUID == 0)) || skip "only root can install packages, even in a namespace"
    built debs
}

cmake_project() { # LANGUAGE SOURCE VERSION
    cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.10)
project(outside $1)
find_package(InfiniCCL $3 REQUIRED)
find_package(InfiniCCL REQUIRED)
add_executable(app $2)
target_link_libraries(app PRIVATE InfiniCCL::infiniccl)
END
}

@test "the tarball has every file of the repository" {
    tar -tf "$WORK"/clone/build/infiniccl-*.tar.gz | cut -d/ -f2- | sort >shipped
    git -C "$WORK/clone" ls-files | sort >tracked
    run -0 comm -13 shipped tracked
    [[ $output == $'.ci/run\n.gitignore' || $output == $'.gitignore\n.ci/run' ]]
}

@test "from a clone: make install, the module file, pkg-config and the main job" {
    built clone
    run -0 --separate-stderr "${CLUSTER[@]}" "$PREFIX/share/infiniccl/iccl.conf" bash -c '
        . /usr/share/modules/init/bash
        module use "$PREFIX/share/modulefiles" && module load infiniccl &&
            cc all_reduce.c $(pkg-config --cflags --libs infiniccl) &&
            srun -N2 -n4 --iccl ./a.out && command -v iccl-bench && man -w infinicclRecv'
    [[ ${lines[0]} == "all_reduce on 4 ranks: OK" ]]
    [[ ${lines[1]} == "$PREFIX/bin/iccl-bench" ]]
    [[ ${lines[2]} == "$PREFIX/share/man/man3/infinicclSend.3" ]]
}

@test "from the tarball: the main job runs in its build folder" {
    built debs
    build=$(echo "$WORK"/debs/infiniccl-*/build-debian)
    ICCL_BUILD=$build run -0 --separate-stderr timeout -k 5 120 \
        "$build/../contrib/minicluster" -N 2 -- srun -N2 -n4 --iccl "$build/examples/all_reduce"
    [[ $output == "all_reduce on 4 ranks: OK" ]]
}

@test "from the Debian packages: the main job runs, and srun survives their removal" {
    needs_debs_installed
    export TORCH=$WORK/clone/tests/intercept/import_torch.py
    run -0 --separate-stderr installed "${CLUSTER[@]}" '/etc/slurm/plugstack.conf.d/*.conf' bash -ec '
        mkdir -p /etc/slurm/plugstack.conf.d
        ln -s /usr/share/infiniccl/iccl.conf /etc/slurm/plugstack.conf.d/zz-iccl.conf
        srun --iccl printenv APPTAINER_ENV_FILE | grep -q "^/usr/lib/.*/infiniccl/apptainer.env$"
        srun --iccl-intercept=torch python3 "$TORCH" 2>&1 | grep -q "lacks .*/usr/lib/.*/source.tar.gz"
        cc all_reduce.c $(pkg-config --cflags --libs infiniccl)
        srun -N2 -n4 --iccl ./a.out
        srun -N2 --iccl iccl-bench all_reduce -b 64 -e 64 >&2
        srun -N2 --iccl iccl-info --check >&2
        echo "nodes: [{ip: n1, type: cpu, slots: 2}, {ip: n2, type: cpu, slots: 1}]" >cluster.yaml
        srun --iccl-config=cluster.yaml ./a.out
        dpkg --no-triggers --remove infiniccl-slurm >&2
        srun echo plain'
    [[ $output == $'all_reduce on 4 ranks: OK\nall_reduce on 3 ranks: OK\nplain' ]]
}

@test "lintian finds no error" {
    built lintian
}

@test "the plugin's packages admit only the Slurm release that they were built for" {
    built debs
    release=$(dpkg-query -W -f '${Version}' libslurm-dev | cut -d. -f1,2)
    next=${release%.*}.$(printf %02d $((10#${release#*.} + 1)))
    run -0 dpkg-deb -f "$WORK"/debs/infiniccl-slurm_*+slurm"$release"_*.deb Depends
    [[ $output == *"(>= $release)"* && $output == *"(<< $next)"* ]]
    run -0 rpmspec -q --requires "$WORK/clone/contrib/infiniccl.spec"
    [[ $output == *"slurm >= $release"* && $output == *"slurm < $next"* ]]
}

@test "the library's package needs no MPI" {
    built debs
    run -0 dpkg-deb -f "$WORK"/debs/libinfiniccl0_*.deb Depends
    [[ $output == *libpmix* && $output != *mpi* ]]
}

@test "a C project finds the Debian package with CMake, asking for 0.1" {
    needs_debs_installed
    cmake_project C all_reduce.c 0.1
    run -0 --separate-stderr installed sh -c '{ cmake -B out && cmake --build out; } >&2 && out/app'
    [[ $output == "all_reduce on 1 rank: OK" ]]
}

@test "a C++ project finds a moved installation with CMake, but not as a later version" {
    built clone
    cp -a "$PREFIX" 'new place'
    mv all_reduce.c app.cpp
    cmake_project CXX app.cpp 0.1
    cmake -B out -DCMAKE_PREFIX_PATH="$PWD/new place"
    cmake --build out
    run -0 out/app
    [[ $output == "all_reduce on 1 rank: OK" && $(ldd out/app) == *"/new place/"* ]]
    for version in 99 '0.1...<0.2'; do
        cmake_project CXX app.cpp "$version"
        run ! cmake -B out
        [[ $output == *"considered but not accepted"* ]]
    done
}

@test "a program that was linked against an unversioned libinfiniccl.so runs" {
    built clone
    nm -D --defined-only "$PREFIX/lib/libinfiniccl.so" |
        sed -nE 's/.* T (infiniccl\w+).*/int \1(void) { return 1; }/p' >old.c
    cc -shared -fPIC -Wl,-soname,libinfiniccl.so old.c -o libinfiniccl.so
    cc -I"$PREFIX"/include{,/infiniccl} all_reduce.c -L. -linfiniccl
    [[ $(readelf -d a.out) == *"[libinfiniccl.so]"* ]]
    run -0 --separate-stderr "${CLUSTER[@]}" "$PREFIX/share/infiniccl/iccl.conf" \
        env LD_LIBRARY_PATH="$PREFIX/lib" srun -N2 --iccl ./a.out
    [[ $output == "all_reduce on 2 ranks: OK" ]]
}

@test "every command has a man page, no page has a warning, and the API's example runs" {
    built clone
    for command in "$PREFIX"/bin/*; do
        [[ -f $PREFIX/share/man/man1/${command##*/}.1 ]] || { echo "none for $command" && false; }
    done
    run -0 find "$PREFIX/share/man" -type f -exec groff -t -k -man -Tutf8 -ww -z {} ';'
    [[ -z $output ]]
    sed -n '/^\.SH EXAMPLES/,/^}/p' "$PREFIX/share/man/man3/infiniccl.3" |
        sed '1,/^\.nf/d; s/\\e/\\/' >example.c
    cc -I"$PREFIX/include" example.c -L"$PREFIX/lib" -linfiniccl
    [[ $(LD_LIBRARY_PATH=$PREFIX/lib ./a.out) == "1 ranks" ]]
}

@test "bash completes our commands and the --iccl options, and still Slurm's own" {
    built clone
    PATH=$PREFIX/bin:$PATH XDG_DATA_DIRS=$PREFIX/share:/usr/share run -0 --separate-stderr \
        "${CLUSTER[@]}" "$PREFIX/share/infiniccl/iccl.conf" "$BATS_TEST_DIRNAME/complete" \
        "$PREFIX/share/infiniccl/slurm-completion.bash" \
        'iccl-bench all_' 'iccl-bench gri' 'iccl-bench reduce --minb' \
        'icclrun --dry' 'icclrun --launcher=s' \
        'srun --iccl-ti' 'sbatch --iccl-backend=n' 'salloc --iccl-log=' 'srun --iccl-compress=l' \
        'srun --iccl-compress=a' 'srun --iccl-intercept=mpi,t' 'srun --job-na'
    diff - <(echo "$output") <<'END'
all_gather all_gather_v all_reduce all_to_all all_to_all_v
grid
--minbytes
--dry-run
slurm
--iccl-timeout=
native nccl
debug error info warn
lossless
abs:
mpi,torch
--job-name=
END
}
