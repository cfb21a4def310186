#!/usr/bin/env python3
"""Kills, stops, cuts off or confuses a random rank at a random moment. A run's number is its seed."""

import argparse
import random
import time
from functools import partial

from harness import Job, run_all

LAYOUTS = [(2,), (3,), (5,), (1, 1), (2, 2), (3, 1), (1, 1, 1), (2, 1, 2)]
FAULTS = ["kill", "stop", "cut", "mismatch"]
BACKENDS = ["native", "nccl", "hybrid"]


def draw_vendors(draw, backend, ranks):
    if backend != "hybrid":
        return ["nvidia" if backend == "nccl" else "cpu"] * ranks
    vendors = draw.sample(["nvidia", "amd", "cpu"], 2)
    vendors += draw.choices(["nvidia", "amd", "cpu"], k=ranks - 2)
    draw.shuffle(vendors)
    return vendors


def run(seed, faults, backends):
    draw = random.Random(seed)
    fault = faults[seed % len(faults)]
    backend = backends[seed // (2 * len(faults)) % len(backends)]
    layout = draw.choice([nodes for nodes in LAYOUTS if fault != "cut" or len(nodes) > 1])
    victim = draw.randrange(sum(layout))
    plan = {"rounds": 0, "hold": 1, "seed": seed, "count": draw.choice([1000, 300000])}
    # Each fault in turn meets blocking calls, and then requests in flight.
    plan["requests"] = draw.choice([2, 5, 16]) if seed // len(faults) % 2 else 0
    # A rank that has failed on one communicator is merely late on the other. Only a collective
    # looks past it, and only for a death.
    plan["split"] = draw.randrange(2) if fault == "kill" else 0
    vendors = draw_vendors(draw, backend, sum(layout))
    plan["device"] = int(backend != "native")
    where = f"in {layout} on {backend} with {plan['requests']} requests"
    if fault == "mismatch":
        at, field = draw.randrange(20), draw.choice(["call", "count", "type", "op", "root"])
        with Job(layout, call="collectives", victim=victim, fault=field, at=at, **plan) as job:
            job.start_on(vendors).expect_mismatch(at if backend == "native" else None)
        return f"{field} of rank {victim} {where}"
    # A vendor's library may never need a dead rank's part, so only the time-out ends some calls.
    if fault != "kill" or backend != "native":
        plan["timeout"] = 3
    # A third of the faults between nodes come in the middle of the victim's first connections.
    # Beside a vendor's library, those are made at the start.
    early = backend == "native" and len(layout) > 1 and draw.randrange(3) == 0
    if early:
        halt = "kill" if fault == "kill" else "stop"
        plan |= {"victim": victim, "fault": halt, "at": -3, "step": draw.randrange(6)}
        plan |= {"gate": 1, "split": 0}
        where += f", at its write {plan['step']}"
    with Job(layout, call="collectives" if plan["split"] else "mixed", **plan) as job:
        job.start_on(vendors).wait_ready()
        if early:
            job.open_gate()
        else:
            time.sleep(draw.random() ** 2 / 3)
        if fault == "cut":
            if early:
                job.wait_stopped(victim)
            job.cut(job.nodes[victim])
            job.signal(victim, "SIGCONT")
            job.expect_cut(job.nodes[victim])
        else:
            if not early:
                job.signal(victim, "SIGKILL" if fault == "kill" else "SIGSTOP")
            (job.expect_death if fault == "kill" else job.expect_time_out)(victim)
    return f"{fault} rank {victim} {where}"


def make_parser(description, runs, faults, backends):
    """With a campaign's defaults."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--first", type=int, default=0, help="the first run's number")
    parser.add_argument("--faults", nargs="+", choices=faults, default=faults)
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=backends)
    parser.add_argument("--at-once", type=int, default=8)
    return parser


def run_seeds(one, first, runs, at_once, **options):
    seeds = range(first, first + runs)
    run_all([(f"run {seed}", partial(one, seed, **options)) for seed in seeds], at_once)


if __name__ == "__main__":
    run_seeds(run, **vars(make_parser(__doc__, 200, FAULTS, ["native"]).parse_args()))
