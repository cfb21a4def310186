"""Writes hwloc XML for the named machine, from the layout that `nvidia-smi topo -m` shows on it."""

import sys

GPU, NIC = "0302", "0207"


def switch(*below):
    return list(below)


def cores(first, count, sibling):
    return [cpu + thread for cpu in range(first, first + count) for thread in (0, sibling)]


# Each gives packages, which hold NUMA nodes: (CPUs, PCI trees). A device is (class, bus).
def dgx_a100():
    """Four NUMA nodes a socket. Two GPUs and two adapters share a switch on nodes 3, 1, 7 and 5."""
    trees = {}
    for numa, bus in ((3, 0x07), (1, 0x47), (7, 0x87), (5, 0xB7)):
        adapters = switch((NIC, bus + 5), (NIC, bus + 6))
        trees[numa] = [switch(switch((GPU, bus)), adapters, switch((GPU, bus + 8)))]
    nodes = [(cores(16 * numa, 16, 128), trees.get(numa, [])) for numa in range(8)]
    return [nodes[:4], nodes[4:]]


def hgx_h100():
    """A NUMA node a socket. Each GPU has a switch and an adapter of its own."""
    trees = [switch((NIC, 0x10 * i + 0x18), (GPU, 0x10 * i + 0x1B)) for i in range(8)]
    return [[(cores(56 * i, 56, 112), trees[4 * i : 4 * i + 4])] for i in range(2)]


def small():
    """No real machine: a socket for each of two CPUs that we may use, with its GPU and adapter."""
    first, second = (int(cpu) for cpu in sys.argv[2:4])
    return [
        [([first], [switch((GPU, 0x20), (NIC, 0x21))])],
        [([second], [switch((GPU, 0x10), (NIC, 0x11))])],
    ]


def bitmap(bits):
    value = sum(1 << bit for bit in bits)
    return ",".join(f"0x{value >> 32 * i & 0xFFFFFFFF:08x}" for i in range(max(bits) // 32, -1, -1))


def part(kind, index, cpus, nodes, inside=""):
    sets = " ".join(
        f'{prefix}{name}="{bitmap(bits)}"'
        for name, bits in (("cpuset", cpus), ("nodeset", nodes))
        for prefix in ("", "complete_")
    )
    return f'<object type="{kind}" os_index="{index}" {sets}>\n{inside}</object>\n'


def buses(tree):
    return [tree[1]] if isinstance(tree, tuple) else [bus for it in tree for bus in buses(it)]


def address(kind, bus, slot):
    return f'pci_busid="0000:{bus:02x}:{slot:02x}.0" pci_type="{kind} [0000:0000] [0000:0000] 00"'


def pci(tree, depth=0):
    if isinstance(tree, tuple):
        return f'<object type="PCIDev" {address(*tree, 0)}/>\n'
    low, high = min(buses(tree)), max(buses(tree))
    upstream = (
        f'bridge_type="1-1" {address("0604", low - 1, depth)}' if depth else 'bridge_type="0-1"'
    )
    inside = "".join(pci(it, depth + 1) for it in tree)
    below = f'depth="{depth}" bridge_pci="0000:[{low:02x}-{high:02x}]"'
    return f'<object type="Bridge" {upstream} {below}>\n{inside}</object>\n'


def describe(packages):
    text, all_cpus, count = "", [], 0
    for index, nodes in enumerate(packages):
        inside, cpus, first = "", [], count
        for own, trees in nodes:
            body = part("NUMANode", count, own, [count])
            body += "".join(part("PU", cpu, [cpu], [count]) for cpu in sorted(own))
            body += "".join(pci([tree]) for tree in trees)
            inside += part("Group", count, own, [count], body) if len(nodes) > 1 else body
            cpus += own
            count += 1
        text += part("Package", index, cpus, range(first, count), inside)
        all_cpus += cpus
    machine = part("Machine", 0, all_cpus, range(count), text)
    return f'<?xml version="1.0"?>\n<topology version="2.0">\n{machine}</topology>'


print(describe({"dgx_a100": dgx_a100, "hgx_h100": hgx_h100, "small": small}[sys.argv[1]]()))
