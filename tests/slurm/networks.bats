#!/usr/bin/env bats
# The networks that sites have, under srun. tests/faults/layouts.py draws many more at random.
# shellcheck disable=SC2016,SC2154 # tasks expand their own variables; bats sets $output
# bats file_tags=long

load helpers

setup() {
    need_cluster
    need_namespaces
    JOB=("$ICCL_BUILD/tests/faults/rank" call=all_to_all count=100000 rounds=2)
    INFO=("$ICCL_BUILD/bin/iccl-info" --check --json)
    export ICCL_TIMEOUT=20
    links=()
}

teardown() {
    local link
    for link in "${links[@]}"; do ip link delete "$link"; done
    [[ -z ${undo-} ]] || on n2 "$undo"
}

on() { # NODE IP_COMMANDS
    "$MINICLUSTER_DIR/on" "$1" ip -batch - <<<"$2"
}

# add_network INTERFACE MTU SWITCH_MTU NODE=ADDRESS...
add_network() {
    local pair holder index=$((100 + 10 * ${#links[@]}))
    ip link add "$1" up type bridge mcast_snooping 0
    links+=("$1")
    for pair in "${@:4}"; do
        read -r holder <"$MINICLUSTER_DIR/${pair%=*}/namespace.pid"
        ip link add "$1${pair%=*}" index $((++index)) mtu "$3" up master "$1" type veth \
            peer name "$1" index $((index + 500)) mtu "$2" netns "$holder"
        links+=("$1${pair%=*}")
        on "${pair%=*}" "link set $1 up"
        on "${pair%=*}" "address add ${pair#*=} dev $1 nodad" 2>/dev/null
    done
}

run_job() { # RANKS SRUN_OPTION...
    run -0 srun --iccl -n "$@" "${JOB[@]}"
    (($(grep -cE '^[0-9]+ result 0 ' <<<"$output") == $1))
}

# expect_paths 'FROM TO MTU PATH'...: of what `iccl-info --check --json` printed.
expect_paths() {
    jq -e 'all(.paths[]; .ok and .["mbit/s"] > 0)' <<<"$output"
    diff <(printf '%s\n' "$@") <(jq -r '.paths[] | "\(.from) \(.to) \(.mtu) \(.path)"' <<<"$output")
}

@test "a better network that only some nodes share serves those" {
    add_network data0 9000 9000 n1=192.168.5.1/24 n2=192.168.5.2/24
    run_job 6 -N3
    run -0 --separate-stderr srun --iccl -N3 -n4 "${INFO[@]}"
    expect_paths "n1 n2 9000 192.168.5.1 (data0) to 192.168.5.2 (data0)" \
        "n2 n3 1500 10.77.0.2 (eth0) to 10.77.0.3 (eth0)" \
        "n3 n1 1500 10.77.0.3 (eth0) to 10.77.0.1 (eth0)"
}

@test "--iccl-net confines the choice, also to IPv6 or to an alias" {
    add_network data0 9000 9000 n1=192.168.5.1/24 n2=192.168.5.2/24
    add_network six0 1400 1400 n1=fd00::1/64 n2=fd00::2/64
    on n1 "address add 192.168.6.1/24 dev data0 label data0:1"
    on n2 "address add 192.168.6.2/24 dev data0 label data0:1"
    expect_choice() { # LIST MTU FROM TO
        run -0 --separate-stderr srun --iccl-net="$1" -w n1,n2 "${INFO[@]}"
        expect_paths "n1 n2 $2 $3 to $4" "n2 n1 $2 $4 to $3"
    }
    expect_choice ^data0 1500 "10.77.0.1 (eth0)" "10.77.0.2 (eth0)"
    expect_choice six0 1400 "fd00::1 (six0)" "fd00::2 (six0)"
    expect_choice data0:1 9000 "192.168.6.1 (data0:1)" "192.168.6.2 (data0:1)"
    run ! srun --iccl-net=eth0:1 -w n1,n2 "${JOB[@]}"
    expect_text "infinicclCommInitAll, rank 0 on n1: no interface or active RDMA port of this node"
}

@test "docker0, while eth0 carries traffic but is not yet running" {
    add_network docker0 1500 1500 n1=172.17.0.1/16 n2=172.17.0.1/16
    undo=$'link set eth0 mode default\nlink set eth0 state up'
    on n2 $'link set eth0 mode dormant\nlink set eth0 state dormant'
    run_job 6 -w n1,n2
}

@test "a network whose switch has too low an MTU is named, and passed over" {
    add_network data0 9000 1500 n1=192.168.5.1/24 n2=192.168.5.2/24
    run_job 4 -w n1,n2
    [[ $output =~ 192.168.5.[12]\ \(data0\),\ drops\ full-sized\ packets,\ so\ 10.77.0 ]]
    run_job 2 -w n1,n2 --iccl-net=data0
    expect_text "drops full-sized packets, so a small MTU is used"
}

@test "a path that leads nowhere is named by both addresses" {
    add_network data0 1500 1500 n1=192.168.5.1/24 n2=192.168.5.2/24
    ip link set data0n2 nomaster
    run -1 --separate-stderr srun --iccl-net=data0 --iccl-timeout=2 -w n1,n2 "${INFO[@]}"
    output=$(jq -r '.paths[0] | "\(.ok) \(.path)"' <<<"$output")
    [[ $output == false*"path from n1 to n2"*"192.168.5.1 (data0) to 192.168.5.2 (data0)"* ]]
}

@test "each task is told Slurm's address for its node" {
    run -0 srun --iccl -N3 "${SHOW[@]}" SLURMD_NODENAME ICCL_NODE_ADDRESS
    expect_lines n{"1 10.77.0.1","2 10.77.0.2","3 10.77.0.3"}
}

@test "--iccl-transport, and UCX's own variables, choose the transport" {
    add_network docker0 9000 9000 n1=172.17.0.1/16 n2=172.17.0.1/16
    expect_transport() { # TEXT SRUN_OPTION...
        run -0 --separate-stderr srun --iccl "${@:2}" -w n1,n2 "${INFO[@]}"
        [[ $(jq -r '.paths[0].transport' <<<"$output") == "$1" && -z $stderr ]]
    }
    expect_transport tcp
    expect_transport "ucx tcp/eth0" --iccl-transport=ucx
    UCX_TLS=tcp expect_transport "ucx tcp/eth0"
    UCX_TLS=tcp expect_transport tcp --iccl-transport=tcp
    run -0 srun --iccl -w n1,n2 sh -c '[ "$RANK" = 0 ] || export ICCL_TRANSPORT=ucx; exec "$@"' - \
        "${JOB[@]}"
}

@test "any number of communicators fit a low limit on open files" {
    run -0 srun --iccl -w n1,n2 prlimit --nofile=40 "${JOB[0]}" cycles=30 rounds=1
}
