#!/usr/bin/env bats
# iccl-info without Slurm.
# shellcheck disable=SC2030,SC2031 # each test has its own output

load helpers
load ../standins/standins.bash

INFO=$BUILD/bin/iccl-info

setup() {
    stay_on_loopback
    use_standin cpu
    no_leak_check # an installed HIP runtime leaks when it is loaded
}

@test "it says what loads, and why the rest does not" {
    use_standin metax 3
    run -0 --separate-stderr "$INFO" --json
    holds '[.devices[] | select(.usable).device] | contains(["cpu", "metax"])'
    holds '.devices[] | select(.device == "metax").detail | startswith("3 visible")'
    holds '.devices[] | select(.device == "cambricon") | (.usable | not) and (.detail | test("NEUWARE_HOME"))'
    holds '.backends[] | select(.backend == "native").usable'
    holds '.backends[] | select(.backend == "cncl") | (.usable | not) and (.detail | test("cambricon"))'
    holds "(.parts[0].version == \"$("$INFO" --version | cut -d' ' -f2)\") and (has(\"ranks\") | not)"
}

@test "a path that is not UTF-8 leaves the JSON whole" {
    NEUWARE_HOME=$'/no\xff"where' run -0 "$INFO" --json
    holds '.devices[] | select(.device == "cambricon").detail | contains("/no?\"where")'
}

@test "--settings has each value and default" {
    ICCL_TIMEOUT=2m run -0 "$INFO" --settings
    [[ $output =~ timeout\ +ICCL_TIMEOUT\ +120s\ +1800s ]]
    ICCL_TIMEOUT=soon run -1 "$INFO" --settings
    [[ $output == *"ICCL_TIMEOUT: 'soon' is not a valid timeout"* ]]
}

@test "under mpirun it prints one table" {
    use_standin nvidia 2
    ICCL_BACKEND=native run -0 --separate-stderr ranks 2 "$INFO"
    ((${#lines[@]} == 3))
    [[ ${lines[0]} =~ ^RANK\ +NODE\ +CPUS\ +NUMA\ +DEVICE\ +INDEX\ +BUS\ +NIC\ +BACKEND$ ]]
    [[ ${lines[2]} =~ ^1\ .*\ nvidia\ +1\ +0001:1b:00.0\ .*\ native$ ]]
}

@test "bad usage and lost output fail" {
    run -2 "$INFO" --setings
    run -2 "$INFO" devices
    run -2 "$INFO" --check --settings
    run -1 sh -c "'$INFO' --settings >/dev/full"
}

@test "the manual page has every option" {
    run -0 "$INFO" --help
    diff <(grep -oP '^  \K--\w+' <<<"$output" | sort) \
        <(sed -n 's/^\.B \\-\\-\([a-z]*\)$/--\1/p' "$SOURCE/docs/man/iccl-info.1" | sort -u)
}

# pair SLURM PMIX STATUS: releases that are not installed, so two scripts speak for Slurm.
pair() {
    printf '#!/bin/sh\necho slurm %s\n' "$1" >"$BATS_TEST_TMPDIR/sinfo"
    printf '#!/bin/sh\necho --iccl-backend pmix\n' >"$BATS_TEST_TMPDIR/srun"
    chmod +x "$BATS_TEST_TMPDIR"/s*
    PATH=$BATS_TEST_TMPDIR:$PATH PMIX_VERSION=$2 run "-$3" "$INFO" --check
    [[ $output == *"Slurm $1 and PMIx $2 "* ]]
}

@test "--check knows the bad pairs of Slurm and PMIx" {
    pair 25.11.1 5.0.8 1
    pair 25.05.8 5.0.9 1
    pair 25.11.2 5.0.9 0
    pair 24.11.5 5.0.7 0
    pair 25.05.1 6.0.0 1
    pair 25.05.2 6.1.0 0
}

@test "--check without Slurm says so" {
    run -1 env PATH=/nowhere "$INFO" --check
    [[ $output == *"put Slurm's commands in PATH"* ]]
}
