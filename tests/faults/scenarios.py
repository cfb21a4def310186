#!/usr/bin/env python3
"""Each kind of failure and of awkward machine. Arguments select the cases whose names begin so."""

import os
import re
import resource
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import (
    INVALID_USAGE,
    REMOTE_ERROR,
    SYSTEM_ERROR,
    Job,
    check,
    ip,
    on,
    run_all,
    wait_until,
)

LARGE = 300000
CASES = []


def cases(*rows):
    def add(function):
        for row in rows or [()]:
            CASES.append((f"{function.__name__} {row}", partial(function, *row)))
        return function

    return add


@cases(
    *[((3,), field, "reduce", count) for field in ("call", "op", "root") for count in (16, LARGE)],
    *[((2, 2), field, "reduce", 16) for field in ("call", "count", "type", "op", "root")],
    *[((2, 1, 2), "root", call, LARGE) for call in ("broadcast", "gather", "scatter")],
    ((2,), "type", "all_gather", 16),
    ((2,), "count", "all_reduce", 0),
    ((5,), "count", "all_to_all", LARGE),
    ((1, 1), "count", "all_reduce", LARGE),
    ((3, 2), "call", "barrier", 16),
    # Each takes the other for the root, so that no data flows.
    ((2,), "root", "scatter", LARGE, 0),
    ((1, 1), "root", "broadcast", LARGE, 0),
    ((2, 2, 1), "root", "broadcast", 16, 0),
)
def mismatch(layout, field, call, count, victim=1):
    with Job(layout, call=call, count=count, victim=victim, fault=field, hold=1) as job:
        job.start().expect_mismatch(2)


@cases(((2,), "count", 16), ((1, 1), "type", LARGE))
def mismatch_of_send(layout, field, count):
    with Job(layout, call="chain", count=count, victim=1, fault=field, hold=1) as job:
        receiver = job.start().finish()[1]
        check(receiver.code == INVALID_USAGE, "the Recv took it")
        check(re.search("n. called Recv .* on n1 called Send", receiver.message), "no calls")


@cases(((2,), "ICCL_DETERMINISTIC", "yes"), ((1, 2), "ICCL_DETERMINISTIC", "yes"))
def mismatch_of_settings(layout, variable, value):
    with Job(layout) as job:
        for rank in job.start(1, **{variable: value}).start().finish():
            check(rank.code == INVALID_USAGE and not rank.ready, f"{rank.name} started")
            check(f"rank 0 on n1 has {variable}={value}" in rank.message, "no setting named")


@cases(
    *[((3,), 1, "kill", "all_reduce", count) for count in (16, LARGE)],
    *[((2, 1, 2), 2, "kill", "all_reduce", count) for count in (16, LARGE)],
    ((2, 2), 0, "exit", "broadcast", LARGE),
    ((2, 2), 3, "kill", "ring", LARGE),
    ((1, 1, 1), 0, "kill", "chain", 16),
    # Before any message, so that nobody is connected to it.
    ((1, 1), 1, "kill", "barrier", 0, 0),
)
def death(layout, victim, fault, call, count, at=2):
    with Job(layout, call=call, count=count, victim=victim, fault=fault, at=at, hold=1) as job:
        job.start().expect_death(victim)


@cases(*[(victim, step) for victim in (0, 1) for step in range(4)])
def death_in_a_first_message(victim, step):
    plan = {"victim": victim, "fault": "kill", "at": -3, "step": step, "gate": 1}
    with Job((1, 1), call="chain", count=LARGE, rounds=0, hold=1, **plan) as job:
        job.start().wait_ready()
        job.open_gate()
        job.expect_death(victim)


@cases((0,), (1,))
def death_with_a_buffer_on_offer(from_mem_alloc):
    plan = {"victim": 1, "fault": "alarm", "at": 0, "gate": 1, "device": from_mem_alloc}
    with Job((2,), call="all_gather", count=LARGE, hold=1, **plan) as job:
        job.start().wait_ready()
        os.write(job.ranks[1].process.stdin.fileno(), b"\n")
        wait_until(job.ranks[1].has_ended, "the victim")
        job.open_gate()
        job.expect_death(1)


@cases(*[(step,) for step in range(40, 52)])
def death_among_the_cpu_ranks_of_hybrid(step):
    """Messages number the ranks as the program does, and not within their island."""
    # The steps come after start-up, and span more than one call.
    plan = {"victim": 2, "fault": "kill", "at": -3, "step": step, "device": 1}
    with Job((1, 1, 1), call="all_gather", rounds=0, hold=1, **plan) as job:
        job.start_on(["nvidia", "cpu", "cpu"]).expect_death(2)


@cases(((3,),), ((2, 1),))
def death_inside_start_up(layout):
    with Job(layout, victim=1, fault="kill", at=-2) as job:
        job.start().expect_remote_error(1, "rank 1 ", True)


@cases(((5,), 4, 0), ((2, 2, 1), 3, 2), ((1, 2, 2), 4, 0), ((1, 8, 9), 15, 0))
def death_behind_a_busy_rank(layout, victim, busy):
    """The survivors may wait only for a rank that is alive, and computes."""
    with Job(layout, call="barrier", victim=busy, fault="absent", hold=1) as job:
        job.start().wait_ready()
        job.signal(victim, "SIGKILL")
        job.ranks[victim].process.wait()
        survivors = [rank for rank in job.ranks if rank.number not in (victim, busy)]
        wait_until(lambda: all(rank.code for rank in survivors), "the survivors", 10)
        for rank in survivors:
            check(f"rank {victim} on" in rank.message, f"{rank.name} names another")


@cases(
    *[((3,), 2, fault, "all_reduce", 16) for fault in ("absent", "stop")],
    *[((2, 1, 2), 4, fault, "all_reduce", LARGE) for fault in ("absent", "stop")],
    ((1, 1), 1, "stop", "broadcast", LARGE),
    ((2, 2), 0, "absent", "chain", 16),
)
def time_out(layout, victim, fault, call, count):
    with Job(layout, 3, call=call, count=count, victim=victim, fault=fault, hold=1) as job:
        job.start().expect_time_out(victim)


@cases()
def time_out_of_two_communicators_on_ucx():
    """They share the pings, and neither may take the other's for a lost one."""
    with Job((1, 1), 4, split=1, requests=2, victim=1, fault="absent", hold=1) as job:
        job.start(ICCL_TRANSPORT="ucx").expect_time_out(1)


@cases(((3,), 2), ((2, 2), 3), ((1, 1), 0))
def time_out_at_start(layout, victim):
    with Job(layout, 3, victim=victim, fault="absent", at=-1) as job:
        job.start().expect_remote_error(victim, rf"rank {victim} (did not arrive|at )", False)


@cases(((3,),), ((2, 1),))
def time_out_inside_start_up(layout):
    with Job(layout, 3, victim=1, fault="stop", at=-2) as job:
        job.start().expect_remote_error(1, "ranks? (0-)?1 ", False)


@cases(((2,),), ((1, 2),))
def time_out_in_a_circle(layout):
    with Job(layout, 3, call="recv", hold=1) as job:
        job.start().expect_remote_error(None, "wait for each other in a circle", False)


@cases(((1, 1), 16), ((2, 1, 2), LARGE))
def time_out_on_a_cut_link(layout, count):
    with Job(layout, 3, count=count, rounds=0, hold=1) as job:
        job.start().wait_ready()
        job.cut("n2")
        job.expect_cut("n2")


@cases(((2,), 16), ((1, 1), LARGE), ((2, 2), LARGE))
def abort(layout, count):
    with Job(layout, count=count, victim=0, fault="abort", hold=1) as job:
        for rank in job.start().finish():
            check(rank.code == REMOTE_ERROR, f"{rank.name} got {rank.code}")
            check("rank 0 on n1 aborted" in rank.message, f"{rank.name} gives another cause")


@cases(
    *[(nodes, "chain", 1000) for nodes in ((3,), (1, 1, 1))],
    *[((2, 1, 2), call, n) for call in ("broadcast", "reduce") for n in (16, LARGE)],
)
def exit_without_destroy(layout, call, count):
    """The last rank is late, so that the others may be gone before it reads what they sent."""
    late = {"victim": sum(layout) - 1, "fault": "slow", "at": 0}
    with Job(layout, call=call, count=count, rounds=1, leave=1, **late) as job:
        job.start().expect_success(leave=True)


@cases(
    *[("chain", 15000, leave, "300kbit") for leave in (0, 1)],
    *[(call, 700000, 2, "20mbit") for call in ("chain", "broadcast", "all_reduce")],
)
def exit_with_data_on_its_way(call, count, leave, rate):
    """By Destroy, exit or _exit. Rank 1 meanwhile writes to rank 0: a question, or credit."""
    with Job((1, 1), call=call, count=count, rounds=1, leave=leave, gate=1) as job:
        job.start().wait_ready()
        shape = f"qdisc add dev {job.link} root tbf rate {rate} burst 2kb limit 20mb"
        subprocess.run(on("n1", "tc", *shape.split()), check=True)
        job.open_gate()
        job.expect_success(leave=leave)


@cases(("64m", "true"), ("4k", "head -c 4096 /dev/zero >/dev/shm/full"))
def machine_with_little_shm(size, fill):
    script = f'mount -t tmpfs -o size={size} shm /dev/shm && {fill} && exec "$@"'
    with Job((2, 2), count=20 << 20 if size == "64m" else LARGE, rounds=1) as job:
        job.start(prefix=["unshare", "-m", "sh", "-c", script, "sh"]).expect_success()


@cases((1,), (3,))
def machine_that_denies_reading_peers(denied):
    with Job((3,), call="mixed", count=4 * LARGE, rounds=40) as job:
        job.command.append("deny=1")
        job.start(denied).command.pop()
        job.start().expect_success()


@cases()
def machine_with_more_ranks_than_cores():
    """Ranks that spin would use up a time slice for each call, which is a millisecond or more."""
    rounds = 2000
    with Job((6,), rounds=rounds, hold=1) as job:
        job.start(prefix=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
        wait_until(lambda: all(rank.code is not None for rank in job.ranks), "results")
        used = [
            int(Path(f"/proc/{r.process.pid}/schedstat").read_text().split()[0]) for r in job.ranks
        ]
        job.expect_success()
        check(max(used) < rounds * 250_000, f"a rank used {max(used)} ns of CPU time")


@cases(("soft",), ("hard",))
def machine_with_few_files(kind):
    """Rank 1 has room for no connection."""
    with Job((1, 1, 1), call="all_to_all", gate=1, hold=1, timeout=5) as job:
        job.start().wait_ready()
        limited = job.ranks[1]
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1] if kind == "soft" else 8
        resource.prlimit(limited.process.pid, resource.RLIMIT_NOFILE, (8, hard))
        job.open_gate()
        if kind == "soft":
            job.expect_success()
            return
        wait_until(lambda: all(rank.code is not None for rank in job.ranks), "results")
        check(limited.code == SYSTEM_ERROR and "ulimit -n" in limited.message, "no limit is named")
        for rank in job.finish():
            check("died" not in rank.message, f"{rank.name} calls a live rank dead")


@cases((0,), (1,))
def machine_with_few_files_at_start(victim):
    """At any limit, that rank starts or soon names the limit."""
    for files in range(3, 19):
        with Job((1, 1), victim=victim, files=files) as job:
            limited = job.start().ranks[victim]
            wait_until(lambda rank=limited: rank.code is not None, "a result", 15)
            check(not limited.code or "ulimit -n" in limited.message, "no limit is named")
    check(not limited.code, "the highest limit was too low")


@cases()
def machine_after_sigkill():
    """run_all looks for what is left."""
    with Job((2, 2), call="mixed", count=LARGE, rounds=0) as job:
        job.start().wait_ready()


@cases(((2,), "all_reduce"), ((2, 1), "all_reduce"), ((1, 1), "chain"))
def memory(layout, call):
    extra = []
    for mib in (64, 512):
        with Job(layout, call=call, count=mib << 18, rounds=1) as job:
            job.start().expect_success()
            extra.append(max(rank.usage[-1][1] for rank in job.ranks) - 2 * 1024 * mib)
    check(extra[1] < extra[0] + 8192, f"KiB beyond the buffers: {extra}")
    return f"KiB beyond the buffers: {extra}"


STRANGER = """
import os, socket, sys
held = []
for target in sys.argv[1:]:
    for junk in (b"", b"\\0", b"GET / HTTP/1.0\\r\\n\\r\\n", b"\\xff" * 8, bytes(range(256)) * 20):
        if target.startswith("@"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as stray:
                stray.sendto(junk, "\\0" + target[1:])
            continue
        for keep in (False, True):
            stray = socket.create_connection(target.rsplit(":", 1))
            stray.sendall(junk)
            held.append(stray) if keep else stray.close()
print("sent", flush=True)
sys.stdin.read()
"""


def sockets_of(rank, flags, pattern):
    listing = subprocess.run(on(rank.node, "ss", flags), capture_output=True, text=True, check=True)
    own = [line for line in listing.stdout.splitlines() if f"pid={rank.process.pid}," in line]
    return [match for line in own for match in re.findall(pattern, line)[:1]]


@contextmanager
def strangers(job, flags, pattern):
    """Sends junk to the sockets that rank 0 listens on, and keeps some connections open."""
    wait_until(lambda: sockets_of(job.ranks[0], flags, pattern), "a socket")
    found = sockets_of(job.ranks[0], flags, pattern)
    targets = [job.address("n1") + name if name[0] == ":" else name for name in found]
    command = on("n1", sys.executable, "-c", STRANGER, *targets)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stranger:
        check(stranger.stdout.readline() == b"sent\n", "the stranger could not connect")
        yield


@cases()
def stray_at_the_rendezvous():
    with Job((2, 1)) as job, strangers(job.start(2), "-Hltnp", r"(:\d+) "):
        job.start().expect_success()


@cases()
def stray_at_the_shared_memory_socket():
    with Job((2, 1), victim=1, fault="stop", at=-2) as job:
        job.start().wait_stopped(1)
        with strangers(job, "-Haxp", r"@infiniccl-\w+"):
            job.signal(1, "SIGCONT")
            job.expect_success()


@cases((0,), (2,))
def stray_at_the_tcp_port(at):
    """Before the ranks' own connection, and beside it."""
    with Job((1, 1), victim=1, fault="stop", at=at) as job:
        job.start().wait_stopped(1)
        wait_until(
            lambda: len(sockets_of(job.ranks[0], "-Hltnp", ":")) == 1, "the rendezvous to end"
        )
        with strangers(job, "-Hltnp", r"(:\d+) "):
            job.signal(1, "SIGCONT")
            job.expect_success()


@cases(("lost",), ("low MTU",), ("misrouted",))
def path_that_is_the_only_one(fault):
    """It fails after start-up, before its first connection."""
    with Job((1, 1), 3, count=LARGE, gate=1, hold=1) as job:
        job.start().wait_ready()
        if fault == "lost":
            job.cut("n2")
        elif fault == "low MTU":
            ip(f"link set {job.link}n2 mtu 1400\n")
            job.is_noise = lambda line: f"({job.link}), drops full-sized packets" not in line
        else:
            ip(f"route add {job.address('n2')} via 10.78.{job.number}.99\n", "n1")
        job.open_gate()
        if fault == "low MTU":
            check(any(rank.noise for rank in job.expect_success()), "there was no warning")
        else:
            job.expect_cut("n2")


def connections_of(job, rank):
    """Without the rendezvous's."""
    lines = sockets_of(rank, "-Htnp", "ESTAB.*")
    return sum(f":{job.env['MASTER_PORT']} " not in line for line in lines)


@cases()
def path_is_made_once_and_at_first_need():
    with Job((2, 1, 1), call="all_to_all", split=1, hold=1) as job:
        job.start()
        wait_until(lambda: all(rank.code is not None for rank in job.ranks), "results")
        wait_until(
            lambda: [connections_of(job, rank) for rank in job.ranks] == [2, 2, 3, 3],
            "one for each pair",
        )
        job.expect_success()
    with Job((1, 1, 1), call="chain", gate=1) as job:
        job.start().wait_ready()
        check(
            [connections_of(job, rank) for rank in job.ranks] == [0, 0, 0],
            "connections before any call",
        )
        job.open_gate()
        job.expect_success()


def soak(layout, **plan):
    with Job(layout, call="mixed", count=4096, **plan) as job:
        job.start().expect_success(seconds=1800)
        growth = [max(r.usage[-1][i] - r.usage[0][i] for r in job.ranks) for i in (0, 2)]
        check(growth[0] < 1024 and growth[1] <= 0, f"grew by {growth}")
        return f"grew by {growth[0]} KiB and {growth[1]} descriptors"


for name, scale in (("soak", 1), ("short_soak", 30)):
    for nodes in ((2,), (1, 1)):
        CASES.append((f"{name} calls {nodes}", partial(soak, nodes, rounds=1000000 // scale)))
        CASES.append((f"{name} cycles {nodes}", partial(soak, nodes, cycles=1000 // scale)))

if __name__ == "__main__":
    chosen = [case for case in CASES if case[0].startswith(tuple(sys.argv[1:]))]
    run_all(chosen, 1 if "memory" in sys.argv else 12)
