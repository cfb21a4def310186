# ranks 'WORD...' COMMAND...: runs a job on loopback with a rank for each word, which first calls
# `become WORD`. Fails if any rank does.
ranks() {
    local words rank pid pids=() result=0
    read -ra words <<<"$1"
    # Below the ports that the kernel hands out.
    local port=$((20000 + RANDOM % 10000))
    for rank in "${!words[@]}"; do
        (
            export RANK=$rank WORLD_SIZE=${#words[@]} MASTER_ADDR=127.0.0.1 MASTER_PORT=$port
            become "${words[rank]}"
            ICCL_NET=lo exec "${@:2}"
        ) &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || result=1
    done
    return "$result"
}
