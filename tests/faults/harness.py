"""Starts ranks inside a minicluster's nodes, but outside Slurm, and judges how they end.

Slurm may cut the others short when one rank dies, which would hide what they do.
Each job has links of its own, so that jobs run side by side and a cut hits only one.
"""

import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

SUCCESS, SYSTEM_ERROR, INVALID_USAGE, REMOTE_ERROR = 0, 2, 5, 6
PROMPT_MS = 5000
HANG_SECONDS = 30
PROGRAM = Path(os.environ.get("ICCL_BUILD", "build")).resolve() / "tests/faults/rank"
CLUSTER = os.environ.get("MINICLUSTER_DIR")
_numbers = itertools.count()


class Failure(Exception):
    pass


def check(condition, complaint):
    if not condition:
        raise Failure(complaint)


def on(node, *command):
    return [f"{CLUSTER}/on", node, *command]


def ip(commands, node=None):
    command = ["ip", "-batch", "-"]
    subprocess.run(on(node, *command) if node else command, input=commands, text=True, check=True)


@cache
def standin_variables(vendor):
    script = Path(__file__).parent / "../standins/standins.bash"
    command = ["bash", "-c", 'source "$0" && standin_env "$1" 8', script, vendor]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def wait_until(condition, what, seconds=HANG_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        check(time.monotonic() < deadline, f"hang: waited {seconds} s for {what}")
        time.sleep(0.02)


class Rank:
    def __init__(self, number, node, command, env):
        self.number, self.node, self.name = number, node, f"rank {number} on {node}"
        self.lines, self.noise, self.usage = [], [], []
        self.members, self.good = {}, -1  # of survivor.c, by generation
        self.ready = self.done = False
        self.code = self.round = self.ms = self.message = None
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(
            on(node, *command), env=env, text=True, errors="replace", **pipes
        )
        self.reader = threading.Thread(target=self._read)
        self.reader.start()

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line)
            words = line.split(maxsplit=5)
            kind = words[1] if len(words) > 1 and words[0] == str(self.number) else None
            if kind == "result":
                self.round, self.ms = int(words[3]), int(words[4])
                self.message = "".join(words[5:]).strip()
                self.code = int(words[2])
            elif kind == "usage":
                self.usage.append([int(word) for word in line.split()[2:]])
            elif kind == "shrunk":
                self.members[int(words[2])] = [int(word) for word in words[3].split(",")]
            elif kind == "good":
                self.good = int(words[2])
            elif kind in ("ready", "done"):
                setattr(self, kind, True)
            elif not line.startswith("iccl: error: "):
                self.noise.append(line)

    def tell(self, line):
        with suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{line}\n".encode())

    def has_ended(self):
        return not self.reader.is_alive()


class Job:
    """`layout` is the ranks on each node, and `plan` the arguments of the program."""

    program = PROGRAM

    def __init__(self, layout, timeout=HANG_SECONDS * 2, **plan):
        self.number = next(_numbers) % 250
        self.nodes = [f"n{i + 1}" for i, ranks in enumerate(layout) for _ in range(ranks)]
        self.link = f"f{self.number}"
        self.command = [str(self.program), *(f"{key}={value}" for key, value in plan.items())]
        self.victim = plan.get("victim")
        self.env = os.environ | {
            "WORLD_SIZE": str(len(self.nodes)),
            "MASTER_ADDR": self.address("n1"),
            "MASTER_PORT": str(20000 + 8 * self.number),
            "ICCL_NET": self.link,
            "ICCL_TIMEOUT": str(timeout),
        }
        self.ranks = []

    def address(self, node):
        return f"10.78.{self.number}.{node[1:]}"

    def __enter__(self):
        ip(f"link add {self.link} up type bridge\n")
        for node in set(self.nodes):
            holder = Path(CLUSTER, node, "namespace.pid").read_text().strip()
            ip(
                f"link add {self.link}{node} up master {self.link} type veth"
                f" peer name {self.link} netns {holder}\n"
            )
            ip(
                f"address add {self.address(node)}/24 dev {self.link}\nlink set {self.link} up\n",
                node,
            )
        for node in set(self.nodes):
            state = Path(f"/sys/class/net/{self.link}{node}/operstate")
            wait_until(lambda state=state: state.read_text() == "up\n", "a link")
        return self

    def unplug(self):
        ip("".join(f"link delete {self.link}{node}\n" for node in ["", *set(self.nodes)]))

    def is_noise(self, _line):
        return True

    def __exit__(self, kind, error, trace):
        for rank in self.ranks:
            rank.process.kill()
            rank.process.wait()
            rank.reader.join()
            rank.process.stdin.close()
            rank.process.stdout.close()
        self.unplug()
        if kind is Failure:
            output = "".join(line for rank in self.ranks for line in rank.lines)
            raise Failure(f"{error}\n{' '.join(self.command)} on {self.nodes}\n{output}") from None

    def start(self, count=None, prefix=(), **env):
        """Starts the next `count` ranks, or all the rest."""
        for number in range(len(self.ranks), len(self.nodes))[:count]:
            own = self.env | env | {"RANK": str(number)}
            self.ranks.append(Rank(number, self.nodes[number], [*prefix, *self.command], own))
        return self

    def start_on(self, vendors):
        """Each rank has a stand-in GPU of its vendor."""
        for vendor, node in zip(vendors, self.nodes, strict=True):
            self.start(1, NCCL_HOSTID=node, **standin_variables(vendor))
        return self

    def wait_ready(self):
        wait_until(lambda: all(r.ready or r.has_ended() for r in self.ranks), "start-up")
        check(all(rank.ready for rank in self.ranks), "a rank did not start")

    def open_gate(self):
        for rank in self.ranks:
            rank.tell("")

    def wait_stopped(self, number, seconds=HANG_SECONDS):
        status = Path(f"/proc/{self.ranks[number].process.pid}/status")
        wait_until(lambda: "State:\tT" in status.read_text(), "the rank to stop", seconds)

    def signal(self, number, name):
        self.ranks[number].process.send_signal(getattr(signal, name))

    def cut(self, node):
        """Off the bridge, packets vanish and neither end is told."""
        ip(f"link set {self.link}{node} nomaster\n")

    def finish(self, without=None, seconds=HANG_SECONDS, leave=False):
        """Returns the ranks but one, once each has a result, has cleaned up and has kept quiet."""
        ranks = [rank for rank in self.ranks if rank.number != without]
        wait_until(
            lambda: all(r.code is not None or r.has_ended() for r in ranks), "results", seconds
        )
        for rank in ranks:
            rank.process.stdin.close()
        wait_until(lambda: all(rank.has_ended() for rank in ranks), "Destroy and Finalize")
        for rank in ranks:
            noise = [line for line in rank.noise if self.is_noise(line)]
            check(not noise, f"{rank.name} printed {noise[:1]}")
            check(rank.done or leave, f"{rank.name} did not reach its end")
            check(rank.process.wait() == (rank.code != SUCCESS), f"{rank.name} crashed")
        return ranks

    def expect_success(self, **how):
        for rank in self.finish(**how):
            check(rank.code == SUCCESS, f"{rank.name} failed")
        return self.ranks

    def expect_mismatch(self, at):
        """`at` is the call that no rank may pass, if they wait for the comparison."""
        victim = self.ranks[self.victim]
        for rank in self.finish():
            allowed = [INVALID_USAGE] if rank is victim else [INVALID_USAGE, REMOTE_ERROR]
            check(rank.code in allowed, f"{rank.name} got {rank.code}")
            check(at is None or rank.round <= at, f"{rank.name} passed the call")
            check(rank.ms < PROMPT_MS, f"{rank.name} took {rank.ms} ms")
            calls = re.findall(r"(rank \d+ on n\d+) called \w+", rank.message)
            if rank.code == INVALID_USAGE:
                check(len(calls) == 2 and victim.name in calls, f"{rank.name} lacks both calls")

    def expect_remote_error(self, culprit, pattern, prompt):
        for rank in self.finish(without=culprit):
            check(rank.code == REMOTE_ERROR, f"{rank.name} got {rank.code}")
            check(re.search(pattern, rank.message), f"{rank.name} does not say: {pattern}")
            check(not prompt or rank.ms < PROMPT_MS, f"{rank.name} took {rank.ms} ms")

    def expect_death(self, number):
        self.expect_remote_error(number, rf"rank {number} on \w+( has |: it has died)", True)

    def expect_time_out(self, number):
        self.expect_remote_error(number, rf"timed out after .*: {self.ranks[number].name} ", False)

    def expect_cut(self, node):
        """The path is named by both its addresses, one of which is that node's."""
        cut, any_other = (re.escape(self.address(name)) for name in (node, "n"))
        cut, any_other = rf"{cut} \(\w+\)", rf"{any_other}\d \(\w+\)"
        ends = f"({cut} to {any_other}|{any_other} to {cut})"
        self.expect_remote_error(None, rf"the network path from n\d to n\d [^(]*\({ends}", False)


def leftovers():
    """What a job could leave on a node: files, System V segments, named sockets and processes."""
    script = "ls -A /dev/shm; tail -n +2 /proc/sysvipc/shm; grep -o '@i[a-z]*ccl.*' /proc/net/unix"
    found = set()
    for i in range(int(os.environ["MINICLUSTER_NODES"])):
        listing = subprocess.run(
            on(f"n{i + 1}", "sh", "-c", script), capture_output=True, check=False
        )
        found.update(listing.stdout.splitlines())
    ranks = subprocess.run(
        ["pgrep", "-x", "(lt-)?(rank|survivor)"], capture_output=True, check=False
    )
    return found | set(ranks.stdout.splitlines())


def run_all(cases, at_once):
    """Runs (name, function) pairs side by side, and exits with the verdict."""
    if os.environ.get("MINICLUSTER_MODE") != "namespaces":
        sys.exit("run this as root, after: contrib/minicluster -N 3 --")

    def report(line):
        """In one write, as the threads would run their lines together."""
        print(f"{line}\n", end="", flush=True)

    def attempt(case):
        try:
            note = case[1]()
        except Failure as failure:
            report(f"FAILED {case[0]}: {failure}")
            return False
        report(f"ok {case[0]}{f': {note}' if note else ''}")
        return True

    before = leftovers()
    with ThreadPoolExecutor(at_once) as pool:
        passed = sum(pool.map(attempt, cases))
    left = leftovers() - before
    print(f"{passed} of {len(cases)} passed; left behind: {sorted(left) or 'nothing'}")
    sys.exit(0 if cases and passed == len(cases) and not left else 1)
