#!/usr/bin/env bats
# icclrun and cluster.yaml on this machine, without Slurm.
# shellcheck disable=SC2016,SC2154 # ranks expand their own variables, and bats sets stderr

load helpers

setup() {
    stay_on_loopback
    unset "${!SLURM@}"
    # An scontrol that knows no cluster, so that no real one is asked.
    mkdir "$BATS_TEST_TMPDIR/bin" "$BATS_TEST_TMPDIR/a folder"
    ln -s /bin/false "$BATS_TEST_TMPDIR/bin/scontrol"
    PATH=$BATS_TEST_TMPDIR/bin:$BUILD/bin:$PATH
    cd "$BATS_TEST_TMPDIR/a folder" || return
}

lines_are() {
    diff <(printf '%s\n' "$@" | sort) <(sort <<<"$output")
}

# rejects YAML TEXT, where YAML has printf's escapes.
rejects() {
    printf '%b' "$1" >cluster.yaml
    run -1 icclrun --launcher none touch ran
    [[ ! -e ran && $output == *"$2"* ]] || { echo "wanted '$2' in: $output" && return 1; }
}

await_ranks() {
    for _ in {1..500}; do
        [[ -s pid0 && -s pid1 ]] && return
        sleep 0.01
    done
    return 1
}

@test "-n starts ranks that meet, whatever launcher started icclrun" {
    echo broken >cluster.yaml
    run -0 --separate-stderr env PMIX_NAMESPACE=outer RANK=7 SLURM_STEP_NUM_TASKS=9 \
        icclrun -n 3 "$BUILD/examples/all_reduce"
    [[ $output == "all_reduce on 3 ranks: OK" && $stderr == *"add -c cluster.yaml"* ]]
    rm cluster.yaml
    run -0 icclrun -n 2 sh -c 'echo "$RANK $WORLD_SIZE ${#ICCL_SECRET} $1 $(cat)"' sh --build <<<in
    lines_are "0 2 32 --build in" "1 2 32 --build "
}

@test "ranks get separate cores when there are enough" {
    show=(grep Cpus_allowed_list /proc/self/status)
    cores=$(cat /sys/devices/system/cpu/cpu*/topology/thread_siblings_list | sort -u | wc -l)
    ((cores > 1 && $(nproc) == $(nproc --all))) || skip "needs two cores, and the use of all CPUs"
    [[ $(icclrun -n "$cores" "${show[@]}" | sort -u | wc -l) == "$cores" ]]
    [[ $(icclrun -n $((cores + 1)) "${show[@]}" | sort -u) == "$("${show[@]}")" ]]
    [[ $(ICCL_BIND=none icclrun -n 2 "${show[@]}" | sort -u) == "$("${show[@]}")" ]]
}

@test "the status is the highest, and a failure ends the ranks that wait" {
    run -2 icclrun -n 3 sh -c 'exit $RANK'
    run -137 icclrun -n 1 sh -c 'kill -KILL $$'
    run -127 icclrun -n 1 ./absent
    run -5 timeout 20 icclrun -n 2 sh -c '[ $RANK = 0 ] && exit 5; sleep 60'
    run -2 icclrun -n 0 true
    run -2 icclrun true
}

@test "under ICCL_SURVIVE the others outlast a dead rank" {
    ICCL_SURVIVE=yes run -137 icclrun -n 3 sh -c '"$0" 0 && sleep 2.2 && echo stays' \
        "$BUILD/examples/survive"
    [[ $output == *"survive on 2 ranks: OK"*stays*stays* ]]
}

@test "one Ctrl-C reports, and a second ends the ranks" {
    icclrun -n 2 sh -c 'echo $$ >pid$RANK; exec sleep 60' 2>log &
    launcher=$! status=0
    await_ranks
    kill -INT $launcher
    until grep -q 'one more' log; do kill -0 $launcher; done
    kill -0 "$(<pid0)"
    kill -INT $launcher
    wait $launcher || status=$?
    ((status == 130))
    run ! kill -0 "$(<pid1)"
}

@test "variables merge, expand on the node, and are never executed" {
    cat >cluster.yaml <<'END'
shared: &shared
  ROOT: /global
  CPATH: $ROOT/include:$UNSET
backend_args: {--mca: [btl ^openib], -x: X=y}
backend_env: {<<: *shared, HOME_DIR: ~/x, TEXT: '$(touch ran) \$A ${UNSET:-d}', ZEROS: 007}
iccl: {deterministic: true, log: info, timeout: 9}
common_dir: ~/p
nodes:
  - {ip: localhost, slots: 1, type: CPU, backend_env: {ROOT: /node, CPATH: ~/i}, iccl: {log: error}}
END
    run -0 --separate-stderr env HOME=/h CPATH=/old LD_LIBRARY_PATH= icclrun printenv CPATH HOME_DIR \
        TEXT ZEROS OMPI_MCA_btl X ICCL_{DEVICE,DETERMINISTIC,LOG,TIMEOUT} LD_LIBRARY_PATH
    diff - <(echo "$output") <<'END'
/h/i:/node/include:/old
/h/x
$(touch ran) $A d
007
^openib
y
cpu
yes
error
30
/h/p/install/CPU/lib
END
    [[ ! -e ran && $stderr == "cluster.yaml:5: warning: TEXT keeps its command as text"* ]]
}

@test "a file as people save it gives the same result" {
    printf 'backend_env:\n  A: 1\nnodes:\n  - ip: localhost\n    slots: 2\n' >clean
    sed 's/$/\r/' clean >crlf
    { printf '\xef\xbb\xbf' && cat crlf; } >bom
    iconv -t UTF-16 crlf >wide
    sed 's/: \(.*\)/: "\1"/' clean >quoted
    sed 's/$/  # 节点 узел\n/' clean >comments
    sed 's/ip:/IP:/; s/nodes/Nodes/; 1i ---' clean >capitals
    for file in clean crlf bom wide quoted comments capitals; do
        run -0 icclrun -c "$PWD/$file" sh -c 'echo $RANK $A'
        lines_are "0 1" "1 1"
    done
}

@test "errors give the line, the cause and the nearest spelling" {
    node='nodes:\n- ip: localhost\n'
    rejects 'nodes:\n\t- ip: a\n' "cluster.yaml:2: a tab indents"
    rejects "$node"'- ip: ""\n' "cluster.yaml:3: ip is empty"
    rejects 'nodes:\n- ip: n[1-3]\n- ip: n2\n' ":3: node 'n2' is already on line 2"
    rejects 'nodes:\n- {ip: n[1-3]}\n' ":2: the { of line 2 lacks a comma or its }; inside braces, quote"
    rejects 'nodes:\n- ip: n[3-1]\n' ":2: 'n[3-1]' is not a host name"
    rejects "$node"'  slots: 2.5\n' ":3: slots is '2.5'"
    rejects "$node"'  ip: b\n' ":3: 'ip' is already on line 2"
    rejects "$node"'  dir: /p\n' ":2: type is missing"
    rejects "$node"'iccl: {timeuot: 5}' ":3: 'timeuot' is not a setting; the nearest is 'timeout'"
    rejects "$node"'iccl: {device: nvida}' "the nearest is 'nvidia'"
    rejects "$node"'slurm: {partiton: a}' "the nearest is 'partition'"
    rejects "$node"'slurm: {wrap: a}' "'wrap' is not an option"
    rejects "$node"'slurm: {comment: "a\\nb"}' ":3: a tab, line break"
    rejects "$node"'backend_env: [A=b]' ":3: backend_env takes indented lines"
    rejects "$node"'# \xbd\xda\n' ":3: invalid leading UTF-8 octet; save the file as UTF-8"
    rejects 'node:\n- ip: a\n' ":1: warning: 'node' is ignored; the nearest key at the top is 'nodes'"
    rejects 'a: &a [*a]' ":1: no anchor &a ends before"
    rejects '' "needs 'nodes:'"
}

@test "input past a limit is refused" {
    bomb='a0: &a0 [xxxxxxxx]\n'
    for i in {1..9}; do bomb+="a$i: &a$i [$(printf "*a$((i - 1)),%.0s" {1..9})]\n"; done
    rejects "$bomb" "aliases expand the file to more than 4 MiB"
    rejects "a: $(printf '[%.0s' {1..5000})" "nests more than 16 levels"
    rejects 'nodes:\n- ip: n[1-999999999]\n' "more than 4096 nodes"
    run -1 icclrun -c /dev/zero true
    [[ $output == *"larger than 1 MiB" ]]
}

@test "the program is looked for under build/TYPE, and launcher_script gets it as typed" {
    mkdir -p build/x/examples
    ln -s /bin/echo build/x/app
    ln -s /bin/echo build/x/examples/true
    printf 'common_dir: .\nnodes: [{ip: localhost, type: x, slots: 3}]\n' >cluster.yaml
    [[ $(icclrun --launcher none app a 'b  c') == "a b  c" ]]
    [[ $(icclrun -c cluster.yaml -n 1 true example) == example ]]
    echo 'launcher_script: build/x/app' >>cluster.yaml
    [[ $(icclrun --launcher none prog arg) == "prog arg" ]]
}

@test "--launcher ompi and mpich start the file's ranks" {
    printf 'backend_env: {A: "a b"}\nnodes: [{ip: localhost, slots: 2}]\n' >cluster.yaml
    no_leak_check
    for launcher in ompi mpich; do
        run -0 timeout -k 2 30 icclrun --launcher $launcher \
            sh -c 'echo $RANK $LOCAL_RANK $A; exec "$0"' "$BUILD/examples/gather" </dev/null
        lines_are "0 0 a b" "1 1 a b" "gather on 2 ranks: OK"
        run -3 timeout -k 2 30 env -C / icclrun --launcher $launcher -n 1 sh -c 'exit 3' </dev/null
    done
}

@test "--build maps CMake's switches for an autotools project" {
    cat >configure <<'END'
#!/bin/sh
printf '%s\n' "$@" >arguments
printf 'app:\n\tln -s /bin/cat app\n' >Makefile
END
    chmod +x configure
    cat >cluster.yaml <<'END'
common_dir: .
cmake_flags: -DWITH_UCX=ON -DWITH_OMPI:BOOL=off 'CFLAGS=-O1 -g'
nodes: [{ip: localhost, type: x, slots: 1}]
END
    run -0 icclrun --build app build/x/arguments
    [[ $output == *$'/install/x\n--with-ucx\n--without-ompi\nCFLAGS=-O1 -g' ]]
    sed -i 's/^cmake_flags.*/cmake_flags: $(touch ran)/' cluster.yaml
    run -1 icclrun --build app
    [[ $output == *"cmake_flags has a command"*"nothing was launched" && ! -e ran ]]
}

@test "a signal during --build ends the build, and nothing is launched" {
    printf '#!/bin/sh\necho $$ | tee "$TOLD"/pid0 >"$TOLD"/pid1\nexec sleep 60\n' >configure
    chmod +x configure
    printf 'common_dir: .\nnodes: [{ip: localhost, type: x, slots: 1}]\n' >cluster.yaml
    TOLD=$PWD icclrun --build touch ran &
    launcher=$! status=0
    await_ranks
    kill $launcher
    wait $launcher || status=$?
    [[ $status == 143 && ! -e ran ]]
    run ! kill -0 "$(<pid0)"
}

@test "examples/run keeps a log each, and counts failures and time-outs" {
    mkdir -p build/x/examples
    ln -s /bin/false build/x/examples/reduce
    printf '#!/bin/sh\nsleep 60\n' >build/x/examples/scatter
    chmod +x build/x/examples/scatter
    printf 'common_dir: .\nnodes: [{ip: localhost, type: x, slots: 2}]\n' >cluster.yaml
    run -1 "$SOURCE/examples/run" -t 1 reduce scatter
    [[ $output == reduce*"FAILED with status 1"*scatter*"TIMED OUT"*"0 passed, 2 failed" ]]
    run -0 "$SOURCE/examples/run" -n 2 -c cluster.yaml -o logs --json -e gather
    [[ $(<logs/gather.log) == "gather on 2 ranks: OK" ]]
    jq -e '.example == "gather" and .result == "passed"' <<<"$output"
    run -2 "$SOURCE/examples/run" codec_plugin
    run -2 "$SOURCE/examples/run" gahter
}
