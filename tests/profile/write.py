"""Writes the traces of a made-up job into prof/, so that a test knows every time in them.

Two ranks run 21 steps, after a start-up in which rank 1 comes 5 s late. Times are milliseconds.
"""

import argparse
import struct
from pathlib import Path

EVENTS, COMM, EXIT, COMM_NAME = 0, 1, 3, 4
CALL, CALL_END, POST, REQUEST_END, WAIT, WAIT_END, RELEASE, STEP = 3, 4, 6, 7, 8, 9, 10, 11
KINDS = {"AllReduce": 1, "AllGather": 5}
TYPES = {"Int32": 2, "BFloat16": 9, "Float32": 10}
OPS = {"Sum": 0, "Max": 2}

parser = argparse.ArgumentParser(description=__doc__)
option = parser.add_argument
option("--version", type=int, default=3, help="before 3 there are no steps and no names")
option("--nodes", type=int, default=2)
option("--name", default="mesh_dp")
option("--how", choices=["call", "wait", "notify"], default="call")
option("--kind", choices=KINDS, default="AllReduce")
option("--type", choices=TYPES, default="Float32")
option("--op", choices=OPS, default="Sum")
option("--calls", type=int, default=1, help="in a step")
option("--bytes", type=int, default=10_000_000, help="of each call, and what it sends")
option("--gbit", type=float, default=1)
option("--codec", type=float, default=0, help="of each call")
option("--before", type=float, default=15, help="computing before a step's calls")
option("--late", type=float, default=0, help="more of that on rank 1")
option("--between", type=float, default=0, help="from the end of a call to the next")
option("--after", type=float, default=5, help="from the end of the last to the step's")
job = parser.parse_args()


def ticks(time):
    return round(time * 1e6)


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


def chunk(kind, time, body):
    return struct.pack("<HHIQQ", kind, 0, len(body), ticks(time), ticks(time)) + body


def collective(number, begin, end):
    what = KINDS[job.kind] | TYPES[job.type] << 5 | OPS[job.op] << 9
    outcome = (0, 0, 0, 0, ticks(job.codec), job.bytes if job.nodes > 1 else 0)
    yield CALL, begin, 1, what, number, job.bytes
    if job.how == "call":
        yield CALL_END, end, *outcome
        return
    yield POST, begin, number
    yield WAIT if job.how == "wait" else RELEASE, begin, number
    yield REQUEST_END, end, number, *outcome
    if job.how == "wait":
        yield WAIT_END, end


def events(rank):
    now, number = 1, 0
    for step in range(21):
        begin = now + job.before
        now = begin + (job.late if step else 5000)
        for call in range(job.calls):
            now += job.between if call else 0
            end = now + max(8 * job.bytes / job.gbit / 1e6, 0.05)
            number += 1
            yield from collective(number, now if rank or call else begin, end)
            now = end
        now += job.after
        if job.version >= 3:
            yield STEP, now


def trace(rank):
    node = f"n{1 + rank % job.nodes}".encode()
    header = (b"ICCLTRC\n", job.version, 100 + rank, rank, 2, 0, 0, 10**18, node, b"", b"app")
    yield struct.pack("<8sIiiiQQQ72s64s64s", *header)
    yield chunk(COMM, 1, struct.pack("<QQQIiiI16s", 7, 0, ticks(1), 1, rank, 2, 0, b"native"))
    if job.version >= 3:
        yield chunk(COMM_NAME, 1, struct.pack("<I96s", 1, job.name.encode()))
    body, now = b"", 0
    for event, time, *numbers in events(rank):
        body += bytes([event]) + b"".join(map(leb128, (ticks(time) - ticks(now), *numbers)))
        now = time
    yield chunk(EVENTS, now, body)
    yield chunk(EXIT, now + job.after, b"")


Path("prof").mkdir(exist_ok=True)
for each in range(2):
    Path(f"prof/{each}.iccltrace").write_bytes(b"".join(trace(each)))
