#!/usr/bin/env bats
# The minicluster itself.
# shellcheck disable=SC2016 # tasks expand their own variables
# shellcheck disable=SC2030,SC2031 # a test and the functions it calls share one subshell

load ../slurm/helpers

need_root() {
    unshare -n true 2>/dev/null || skip "needs root, for nodes with their own namespaces"
}

# Sets $unprivileged to a command line for the minicluster, and $work to a folder that it can write.
prepare_unprivileged() {
    work=$(mktemp -d '/tmp/iccl test.XXXXXX')
    cp "$TOP/contrib/minicluster" "$ICCL_BUILD/.libs/spank_iccl.so" "$work"
    unprivileged=(env -C "$work" ./minicluster --plugin spank_iccl.so)
    if ((EUID == 0)); then
        chown -R nobody "$work"
        unprivileged=("${AS_NOBODY[@]}" "${unprivileged[@]}")
    fi
}

teardown() {
    [[ -z ${work-} ]] || rm -rf "$work"
}

@test "the command's input, output and status pass through, in a folder with spaces" {
    mkdir "$BATS_TEST_TMPDIR/a b" && cd "$BATS_TEST_TMPDIR/a b"
    echo here >file
    run -7 minicluster -- sh -c 'cat; srun -Q -N2 cat file; exit 7' <<<input
    expect_lines input here here
}

@test "nodes claim the CPUs and GPUs asked for" {
    run -0 minicluster -N1 --cpus 3 --gpus 2 -- sh -c '
        sinfo -h -o "%N %c %G"; srun -Q -n2 --gpus-per-task=1 printenv CUDA_VISIBLE_DEVICES'
    expect_lines "n1 3 gpu:2" 0 1
}

@test "16 nodes run a step" {
    run -0 minicluster -N 16 -- srun -Q -N16 --iccl printenv SLURMD_NODENAME
    expect_lines n{1..16}
}

@test "the caller's own Slurm job does not leak in" {
    SLURM_JOB_ID=99 SLURM_CONF=/absent SBATCH_PARTITION=real SLURM_NTASKS=5 run -0 minicluster -N1 \
        -- srun -Q "${SHOW[@]}" SLURM_JOB_ID SBATCH_PARTITION
    expect_lines "1 -"
}

@test "bad arguments are refused with status 125" {
    refused() {
        run -125 minicluster "${@:2}"
        expect_text "$1"
    }
    refused "no command" -N 2
    refused "-N takes a number from 1 to 64, not '0'" -N 0 -- true
    refused "--cpus takes a number" --cpus many -- true
    refused "--rate takes a number with" --rate fast -- true
    refused "no such file" --plugin /absent.so -- true
    refused "from n1 to n2, not 'n3'" --no-plugin-on n3 -- true
    refused "unrecognized option" --nodes 2 -- true
    ICCL_BUILD=/absent refused "no spank_iccl.so in /absent" -- true
}

@test "a daemon that cannot start is reported with its log" {
    run -125 minicluster --plugin "$TOP/LICENSE" -- true
    expect_text "did not start"
    expect_text spank_iccl.so
}

@test "as root, a node has its own name, interfaces, /dev/shm and shaped link" {
    need_root
    run -0 minicluster --rate 100Mbit -- sh -ec '
        "$MINICLUSTER_DIR/on" n1 touch /dev/shm/mark
        srun -Q -N2 sh -c "echo \$(hostname; cat /sys/class/net/eth0/operstate; ls /dev/shm)"
        tc qdisc show dev n1 | grep -o "rate [^ ]*"
        "$MINICLUSTER_DIR/on" n1 tc qdisc show dev eth0 | grep -o "rate [^ ]*"
        ip link set n2 down
        "$MINICLUSTER_DIR/on" n2 cat /sys/class/net/eth0/carrier'
    expect_lines "n1 up mark" "n2 up" "rate 100Mbit" "rate 100Mbit" 0
}

@test "as root, nodes see a working folder under /dev/shm" {
    need_root
    work=$(mktemp -d /dev/shm/iccl.XXXXXX)
    cd "$work" && echo here >file
    run -0 minicluster -N1 -- srun -Q cat file
    expect_lines here
}

@test "without root, two clusters run at once on loopback" {
    prepare_unprivileged
    run -0 "${unprivileged[@]}" -- sh -ec '
        ./minicluster --plugin none -N1 -- sinfo -h -o %N
        srun -Q -N2 --iccl "$@"' sh "${SHOW[@]}" MINICLUSTER_MODE SLURMD_NODENAME PMIX_RANK
    expect_lines n1 "loopback n1 0" "loopback n2 1"
    run -125 "${unprivileged[@]}" --rate 1gbit -- true
    expect_text "--rate needs root"
}

descendants() {
    local pid
    for pid in $(pgrep -P "$1"); do
        echo "$pid"
        descendants "$pid"
    done
}

all_gone() {
    ! ps -o stat= -p "$*" | grep -qv Z
}

# interrupt SIGNAL STATUS MINICLUSTER...: with a step and a batch job running, signals the script, or
# for INT its whole process group as a terminal does. No process or file may stay.
interrupt() {
    local name=$work/sleep script pids target status=0
    cp "$(type -P sleep)" "$name"
    tasks() { pgrep -f "^$name 600"; }
    both_run() { [[ $(tasks | wc -l) == 2 ]]; }
    setsid env --default-signal=INT "${@:3}" -- sh -c 'echo "$MINICLUSTER_DIR" >"$0.folder"
        sbatch -Q -o /dev/null --wrap="exec env -i \"$0\" 600"
        srun -Q --export=NONE "$0" 600' "$name" 3>&- &
    script=$! target=$!
    eventually both_run
    # The tasks' parents are slurmstepds, which are no descendants of the script.
    mapfile -t pids < <(descendants "$script"; tasks; ps -o ppid= -p "$(tasks | xargs)" | xargs -n1)
    ((${#pids[@]} >= 9))
    [[ $1 != INT ]] || target=-$script
    kill -s "$1" -- "$target"
    wait "$script" || status=$?
    ((status == $2))
    all_gone "${pids[@]}"
    [[ ! -e $(<"$name.folder") ]]
}

@test "as root, nothing stays after Ctrl-C or SIGTERM" {
    need_root
    work=$(mktemp -d)
    interrupt INT 130 "$TOP/contrib/minicluster"
    interrupt TERM 143 "$TOP/contrib/minicluster"
}

@test "without root, nothing stays after Ctrl-C or SIGTERM" {
    prepare_unprivileged
    interrupt INT 130 "${unprivileged[@]}"
    interrupt TERM 143 "${unprivileged[@]}"
}

@test "under PMIx no task looks up an address or a user, which can hang after the fork" {
    cd "$BATS_TEST_TMPDIR"
    printf 'nodes: [{ip: n2, slots: 2, backend_env: {PLACE: "~/x"}}, {ip: n1, slots: 1}]\n' >cluster.yaml
    cat >steps <<'END'
srun -Q --iccl -N2 -n3 "$@"
SLURM_HOSTFILE=hosts srun -Q --iccl -n2 -m arbitrary "$@"
srun -Q --iccl-config=cluster.yaml --export=NONE "$@"
END
    printf 'n2\nn1\n' >hosts
    LD_PRELOAD=$ICCL_BUILD/tests/slurm/.libs/no_lookups.so run -0 minicluster -- \
        env -u LD_PRELOAD bash -e steps "${SHOW[@]}" RANK PLACE
    home=$(getent passwd "$EUID" | cut -d: -f6)
    expect_lines {0,1,2,0,1,2}" -" {0,1}" $home/x"
}
