# The builds that these tests look at, made from the last commit. With ICCL_PACKAGES=FOLDER they are
# kept there, and one that has succeeded is not made again.
# shellcheck disable=SC2164 # each build runs under bash -e
SOURCE=$(realpath "${BASH_SOURCE[0]%/*}/../..")
export SOURCE WORK=${ICCL_PACKAGES:-$BATS_FILE_TMPDIR}
export PREFIX=$WORK/prefix
unset ICCL_BUILD

# The clone and the tarball get the same flags, so ccache compiles each source only once.
export CC='ccache gcc' CCACHE_DIR=${CCACHE_DIR:-$WORK/ccache}
export DEB_CFLAGS_SET=-O0 DEB_CPPFLAGS_SET='' DEB_BUILD_OPTIONS='nocheck noautodbgsym terse'

build_tarball() {
    git clone -q "$SOURCE" clone
    cd clone
    autoreconf -i
    mkdir build
    cd build
    ../configure --quiet --prefix="$PREFIX" --with-slurm --with-pmix --with-ucx \
        --disable-dependency-tracking CFLAGS=-O0
    make -s dist
}

build_clone() {
    make -C clone/build -s -j"$(nproc)" install
}

# From the tarball, as `make install` runs in the clone meanwhile.
build_debs() {
    mkdir unpacked
    cd unpacked
    tar -xf ../clone/build/infiniccl-*.tar.gz --strip-components 1
    ./configure --quiet --disable-dependency-tracking
    make -s deb
    ln -s unpacked/packages/deb ../debs
}

build_lintian() {
    lintian --fail-on error debs/*.changes
}

build_distcheck() {
    local without
    without=$(clone/configure --help |
        sed -nE 's/^ +--with-([a-z0-9]+)\[=PREFIX\].*/--without-\1/p' | xargs)
    make -C clone/build -s -j"$(nproc)" distcheck VERBOSE=1 \
        DISTCHECK_CONFIGURE_FLAGS="--enable-werror $without --without-nvcc CFLAGS=-O1"
}

# Debian's rpm knows nothing of what is installed.
build_rpms() {
    make -C clone/build -s rpm RPMFLAGS="--nodeps --define 'optflags -O0'"
}

# A failure is left for `built` to report.
build() { # NAME...
    local name
    mkdir -p "$WORK"
    for name; do
        [[ -e $WORK/$name.ok ]] ||
            bash -ec "$(declare -f "build_$name")"'; cd "$WORK"; "build_$0"; touch "$WORK/$0.ok"' \
                "$name" &>"$WORK/$name.log" 3>&- || break
    done
}

built() { # NAME
    [[ -e $WORK/$1.ok ]] || { tail -n 40 "$WORK"/{tarball,"$1"}.log && return 1; }
}
