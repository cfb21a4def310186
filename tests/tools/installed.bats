#!/usr/bin/env bats
# What `make install` leaves, in another place than it was configured for.
load helpers

configured() {
    make -s --no-print-directory -C "$BUILD" --eval "print-it: ; @echo \$($1)" print-it
}

build_plugins() { # NAME...
    read -ra flags < <(PKG_CONFIG_LIBDIR=$STAGE$(configured libdir)/pkgconfig \
        PKG_CONFIG_SYSROOT_DIR=$STAGE pkg-config --cflags infiniccl)
    for plugin; do
        cc -std=c99 -pedantic -Wall -Wextra -Werror -shared -fPIC "${flags[@]}" \
            "$SOURCE/examples/${plugin}_plugin.c" -o "$plugin.so" -ldl
    done
}

setup_file() {
    export STAGE=$BATS_FILE_TMPDIR/stage
    make -s -C "$BUILD" install "DESTDIR=$STAGE"
}

setup() {
    stay_on_loopback
    cd "$BATS_TEST_TMPDIR" || return
}

@test "an example compiles as C99 with pkg-config alone, and runs" {
    libdir=$STAGE$(configured libdir)
    cp "$SOURCE"/examples/{all_reduce.c,example.h} .
    read -ra flags < <(PKG_CONFIG_LIBDIR=$libdir/pkgconfig PKG_CONFIG_SYSROOT_DIR=$STAGE \
        pkg-config --cflags --libs infiniccl)
    read -ra sanitizer < <(configured SANITIZER_CFLAGS)
    cc -std=c99 -pedantic -Wall -Wextra -Werror "${sanitizer[@]}" all_reduce.c "${flags[@]}"
    run -0 --separate-stderr ranks 2 env "LD_LIBRARY_PATH=$libdir" ./a.out
    [[ $output == "all_reduce on 2 ranks: OK" ]]
    [[ -z $(find "$STAGE" -name all_reduce) ]]
}

@test "iccl-bench links no MPI, and finds the library and its adapters" {
    no_leak_check
    bench=$STAGE$(configured bindir)/iccl-bench
    run -0 ldd "$bench"
    [[ $output == *"libinfiniccl.so.0 => $STAGE/"* && $output != *libmpi* ]]
    run -0 --separate-stderr "$bench" compare --collectives all_reduce --sizes 64 --batches 1 --json
    holds '.runs | length == 2'
}

@test "a metric and a wrapper plugin build against the installed headers, and serve a sweep" {
    build_plugins metric wrapper
    cat >bench.yaml <<END
launcher: local
sizes: 400
pattern: zeros
iterations: 7
warmups: 2
profile: no
metrics: metric.so
preload: [wrapper.so, "$BUILD/tests/tools/.libs/damage.so"]
env: {DAMAGE: big, DAMAGE_RANK: 1}
END
    # One of the 200 elements of both ranks is 1 too large.
    run -1 "$STAGE$(configured bindir)/iccl-bench" --config bench.yaml
    [[ $(grep -c '^wrapper: 10 AllReduce calls, 1000 elements$' <<<"$output") == 2 ]]
    run -0 cat bench-results/auto-all_reduce.json
    holds '.rows[0].out_of_place.error.bias == 0.005'
    refuses "does not define infinicclMetric" all_reduce --metric wrapper.so
    refuses "already a metric named bias" all_reduce --metric metric.so --metric metric.so
}

@test "a monitor and a codec plugin build against the installed headers, and serve a job" {
    build_plugins monitor codec
    ICCL_PROFILE=prof ICCL_MONITOR=plugin:monitor.so,plugin:./monitor.so:/absent \
        ICCL_COMPRESS=plugin:./codec.so ICCL_COMPRESS_WHEN=everywhere \
        here 2 "$BUILD/tests/profile/job" steps 0
    run -0 "$STAGE$(configured bindir)/iccl-report" --json prof
    holds '.runs[0] | any(.monitor[]; .name == "Disk: free" and .peak > 0) and
        any(.notes[]; test("no such folder")) and all(.ranks[]; .codec_s > 0)'
}
