#!/usr/bin/env bats
# The plugin's tests once more, as a user without rights on the cluster that root runs.
# bats file_tags=long,slow

load helpers

setup_file() {
    need_cluster
}

@test "the plugin's tests pass for an ordinary user" {
    need_namespaces
    # That user may be unable to read the source tree or the build.
    copy=$MINICLUSTER_DIR/nobody
    mkdir -p "$copy"/{tests,build/{.libs,bin,examples},tmp}
    cp -r "$TOP/tests/slurm" "$copy/tests"
    cp -r "$TOP/examples" "$copy"
    cp -P "$ICCL_BUILD"/.libs/{spank_iccl.so,libinfiniccl.so*} "$copy/build/.libs"
    cp "$ICCL_BUILD"/bin/icclrun "$copy/build/bin"
    cp "$ICCL_BUILD"/examples/.libs/{all_reduce,gather,send_recv} "$copy/build/examples"
    chown -R nobody "$copy"
    forget=("${!BATS_@}")
    run -0 "${AS_NOBODY[@]}" env -C "$copy" "${forget[@]/#/-u}" HOME="$copy" TMPDIR="$copy/tmp" \
        PATH="${PATH#"$BATS_LIBEXEC":}" ICCL_BUILD=build LD_LIBRARY_PATH="$copy/build/.libs" \
        bats --tap --filter-tags '!root' \
        tests/slurm/{allocation,config,launcher,node_checks,options}.bats
    [[ $output == *$'\nok 30 '* && $output != *"# skip"* ]]
    [[ $(squeue -h -t all -u nobody | wc -l) -gt 30 ]]
}
