#!/usr/bin/env python3
"""Runs a job on random layouts of interfaces, addresses and routes. A run's number is its seed.

The launcher's network always leads everywhere, as Slurm's must. So each job has to give the right
values, and each connection has to take the best of the networks that work between its two nodes.
"""

import argparse
import ipaddress
import random
import re
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness import CLUSTER, Job, check, ip, on, run_all

LAUNCHER_KINDS = ["flat", "ipv6", "routed", "on_lo", "translated", "dormant", "alias", "low_mtu"]
OTHER_KINDS = ["sound", "sound", "low_mtu", "dead", "same", "split", "one_way", "crowded"]


@dataclass
class Network:
    number: int
    kind: str
    nodes: list
    v6: bool = False
    mtu: int = 1500
    speed: int = 1000
    addresses: dict = field(default_factory=dict)

    def joins(self, a, b):
        works = self.kind not in ("low_mtu", "dead", "same", "one_way", "translated")
        if not works or a not in self.nodes or b not in self.nodes:
            return False
        return self.kind != "split" or self.nodes.index(a) % 2 == self.nodes.index(b) % 2

    def merit(self):
        return self.speed, self.kind not in ("routed", "on_lo"), self.mtu


class Site(Job):
    """A job on nodes of its own, which are joined in one more namespace, the switch."""

    def __init__(self, seed, layout, **plan):
        super().__init__(layout, timeout=20, **plan)
        self.nodes = [f"s{seed}{node}" for node in self.nodes]
        self.hosts = sorted(set(self.nodes))
        self.switch = f"s{seed}switch"
        self.networks = []
        self.stack = ExitStack()
        del self.env["ICCL_NET"]

    def __enter__(self):
        for name in [self.switch, *self.hosts]:
            script = f"""echo {name} >/proc/sys/kernel/hostname; mount -t sysfs sysfs /sys
                echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
                ip link set lo up; echo; exec cat"""
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            holder = subprocess.Popen(["unshare", "-nmu", "sh", "-ec", script], **pipes)
            check(self.stack.enter_context(holder).stdout.readline(), "no namespace")
            Path(CLUSTER, name).mkdir(exist_ok=True)
            Path(CLUSTER, name, "namespace.pid").write_text(f"{holder.pid}\n")
        self.shell(self.switch, "echo 1 >/proc/sys/net/ipv4/ip_forward")
        return self

    def unplug(self):
        self.stack.close()

    def shell(self, node, script):
        subprocess.run(on(node, "sh", "-ec", script), check=True)

    def place_file(self, node, path, text):
        file = Path(CLUSTER, node, path.replace("/", "_"))
        file.write_text(text)
        self.shell(node, f"mount --bind {file} {path}")

    def plug(self, network, node):
        """Returns the names of the node's interface and of the switch's."""
        name, port = f"net{network.number}", f"p{network.number}n{node[-1]}"
        holder = Path(CLUSTER, node, "namespace.pid").read_text().strip()
        mtu = 1400 if network.kind == "low_mtu" else network.mtu
        # With indexes that differ, the kernel reports the carrier at once.
        index = 100 + 10 * network.number + int(node[-1])
        ip(
            f"link add {port} index {index} mtu {mtu} up type veth"
            f" peer name {name} index {index + 100} netns {holder}\n",
            self.switch,
        )
        ip(f"link set {name} mtu {network.mtu} up\n", node)
        self.place_file(node, f"/sys/class/net/{name}/speed", f"{network.speed}\n")
        return name, port

    def add(self, network):
        self.networks.append(network)
        kind, number = network.kind, network.number
        bridges = "".join(
            f"link add b{number}h{i} up type bridge mcast_snooping 0\n" for i in (0, 1)
        )
        ip(bridges, self.switch)
        for i, node in enumerate(network.nodes):
            name, port = self.plug(network, node)
            # The halves of a split network use the same addresses.
            host = {"same": 1, "split": 1 + i // 2}.get(kind, 1 + i)
            prefix = f"fd00:{number}::" if network.v6 else f"10.{80 + number}.0."
            address = f"{prefix}{host}"
            own = f"address add {address}/{64 if network.v6 else 24} dev {name}"
            switch = f"link set {port} master b{number}h{i % 2 if kind == 'split' else 0}"
            if kind in ("routed", "on_lo"):
                link = f"10.{80 + number}.{host}"
                address = f"{link}.1" if kind == "routed" else address
                own = f"address add {link}.1/24 dev {name}\nroute add default via {link}.2"
                switch = f"address add {link}.2/24 dev {port}"
            if kind == "on_lo":
                own = own.replace("route add", f"address add {address}/32 dev lo\nroute add")
                own += f" src {address}"
                switch += f"\nroute add {address} via {link}.1"
            elif kind == "translated":
                # The launcher's address is on no interface, as behind a cloud's NAT.
                own = f"address add 10.70.{host}.1/32 dev {name}\nroute add local {address} dev lo"
                own += f"\nroute add default dev {name}"
            elif kind == "alias":
                own = f"address add 10.70.{host}.1/24 dev {name}\n{own} label {name}:1"
            elif kind == "dormant":
                own += f"\nlink set {name} mode dormant\nlink set {name} state dormant"
            elif kind == "crowded":
                own += "".join(f"\naddress add 10.71.{k}.{host}/32 dev {name}" for k in range(12))
            elif kind == "one_way":
                own += f"\nroute add blackhole {prefix}0/{120 if network.v6 else 25}" * (i > 0)
            elif kind in ("dead", "same"):
                switch = f"link set {port} nomaster"
            ip(f"{own}\n", node)
            ip(f"{switch}\n", self.switch)
            network.addresses[node] = address

    def launch(self, by_name):
        """With the plugin's variable, or as under another launcher, with only the nodes' names."""
        launcher = self.networks[0].addresses
        hosts = "".join(f"{address} {node}\n" for node, address in launcher.items())
        self.env |= {"MASTER_ADDR": launcher[self.hosts[0]], "ICCL_LOG": "debug"}
        for node in self.hosts:
            self.place_file(node, "/etc/hosts", hosts)
        for node in self.nodes:
            self.start(1, **({} if by_name else {"ICCL_NODE_ADDRESS": launcher[node]}))

    def is_noise(self, line):
        return not re.match("iccl: (debug|info): |iccl: warning: .* drops full-sized packets", line)


def draw_site(site, draw):
    kind = draw.choice(LAUNCHER_KINDS)
    site.add(Network(0, kind, site.hosts, v6=kind == "ipv6"))
    for number in range(1, draw.randint(1, 4)):
        nodes = sorted(draw.sample(site.hosts, draw.randint(2, len(site.hosts))))
        kind = draw.choice(OTHER_KINDS)
        v6 = kind != "crowded" and draw.random() < 0.3
        # A crowd that is the fastest would push the addresses of the others off the list.
        speed = 100 if kind == "crowded" else draw.choice([100, 1000, 25000])
        site.add(Network(number, kind, nodes, v6, draw.choice([1500, 9000]), speed))


def check_paths(site):
    def network_of(*addresses):
        numbers = set()
        for address in map(ipaddress.ip_address, addresses):
            numbers.add(
                address.packed[3] if address.version == 6 else max(address.packed[1] - 80, 0)
            )
        return site.networks[max(numbers)]

    seen = 0
    for rank in site.ranks:
        for line in rank.lines:
            found = re.search(r"connected over TCP to (\w+), from (\S+) .*to (\S+)", line)
            if not found:
                continue
            peer, *ends = found.groups()
            merits = [n.merit() for n in site.networks if n.joins(rank.node, peer)]
            taken = network_of(*ends)
            check(not merits or taken.merit() >= max(merits), f"not the best path: {line}")
            seen += 1
    check(seen >= len(site.hosts) - 1, "too few connections were logged")


def run(seed):
    draw = random.Random(seed)
    layout = [draw.randint(1, 2) for _ in range(draw.randint(2, 4))]
    with Site(seed, layout, call="all_to_all", count=20000, rounds=2) as site:
        draw_site(site, draw)
        site.launch(by_name=draw.random() < 0.3)
        site.expect_success()
        check_paths(site)
    return ", ".join(f"{n.kind} on {len(n.nodes)}" for n in site.networks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first run's number")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.runs)
    run_all([(f"layout {seed}", partial(run, seed)) for seed in seeds], 4)
