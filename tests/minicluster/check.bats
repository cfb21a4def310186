#!/usr/bin/env bats
# iccl-info --check, on clusters that are right and wrong.
# shellcheck disable=SC2016 # tasks expand their own variables

load ../slurm/helpers

INFO=$ICCL_BUILD/bin/iccl-info

# expect_faults 'NODES CHECK'...: the rows that are not ok.
expect_faults() {
    diff <(printf '%s\n' "$@" | sort) \
        <(jq -r '.checks[] | select(.ok | not) | "\(.nodes) \(.check)"' <<<"$output" | sort)
}

@test "a sound cluster passes, from the login node and under srun" {
    run -0 minicluster -- sh -ec '"$0" --check; srun -Q --iccl -N2 -n4 "$0" --check' "$INFO"
    expect_text "are not a known bad pair"
    [[ $output =~ n1,n2\ +nodes\ +yes ]]
}

@test "a plugin that is not loaded" {
    run -1 minicluster -N1 --plugin none -- "$INFO" --check
    expect_text "srun does not load spank_iccl.so; add 'include "
}

@test "a node without the plugin, and a node with another setting" {
    run -1 --separate-stderr minicluster -N3 --no-plugin-on n2 -- srun -Q --iccl -N3 sh -c \
        '[ "$SLURMD_NODENAME" != n3 ] || export ICCL_DETERMINISTIC=yes; "$0" --check --json' "$INFO"
    expect_faults "n2 plugin" "n3 nodes"
    expect_text "ICCL_DETERMINISTIC is yes here, but no on 2 other nodes"
}

@test "a plugin for another Slurm, required or optional" {
    local plugin=$BATS_TEST_TMPDIR/spank_iccl.so
    "${CC:-cc}" -shared -fPIC -x c -o "$plugin" - <<<'
        const char plugin_name[] = "iccl", plugin_type[] = "spank";
        const unsigned plugin_version = 21 << 16 | 8 << 8 | 5;'
    run -0 minicluster -N1 -- sh -c 'for kind in required optional; do
        echo "$kind $1" >"$MINICLUSTER_DIR/plugstack.conf"
        "$0" --check && exit 1; done; true' "$INFO" "$plugin"
    (($(grep -c "built for Slurm 21.08.5, but this is .*--with-slurm" <<<"$output") == 2))
}

@test "a Slurm without a pmix plugin" {
    run -1 minicluster -N1 -- bash -c '
        cp -s "$(scontrol show config | sed -n "s/^PluginDir *= //p")"/*.so "$1"
        rm "$1"/mpi_pmix*
        echo "PluginDir=$1" >>"$SLURM_CONF"
        "$0" --check' "$INFO" "$BATS_TEST_TMPDIR"
    expect_text "has no pmix; install Slurm's pmix plugin"
}

@test "a CRLF after a path in plugstack.conf is named" {
    for line in "required spank_iccl.so" "include own.conf"; do
        # shellcheck disable=SC2016,SC2086 # for the inner shell; two words
        run ! minicluster -N1 -- sh -ec 'cd "$MINICLUSTER_DIR" && mv plugstack.conf own.conf
            printf "%s %s\r\n" "$1" "$PWD/$2" >plugstack.conf && exec "$0" --check' \
            "$ICCL_BUILD/bin/iccl-info" $line
        expect_text "save plugstack.conf without CRLF"
    done
}
