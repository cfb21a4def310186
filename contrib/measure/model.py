#!/usr/bin/env python3
"""Fits the simulator's model to four runs on this machine, and sets its predictions beside others.

Usage: model.py MINICLUSTER ICCL_BENCH SCALE
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

MINICLUSTER, BENCH, SCALE = sys.argv[1:]
CORES = len(os.sched_getaffinity(0))
SMALL, LARGE = 64, 4 << 20
TURNS = 3


@dataclass(frozen=True)
class Case:
    nodes: int
    per_node: int
    collective: str
    size: int
    tuning: str = ""


def run(command: list[str], case: Case, **variables: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tuning").write_text(case.tuning, encoding="utf-8")
        environment = {**os.environ, "ICCL_TUNING": f"{folder}/tuning", **variables}
        return subprocess.check_output(command, env=environment, text=True)


def measure(case: Case) -> float:
    ranks = case.nodes * case.per_node
    calls = max(10, min(2000 // ranks, (100 << 20) // case.size // ranks))
    pin = 'exec taskset -c "$SLURM_PROCID" "$@"' if ranks <= CORES else 'exec "$@"'
    bench = [BENCH, case.collective, "--sizes", ",".join([str(case.size)] * TURNS), f"-n{calls}"]
    srun = ["srun", "--iccl", f"-N{case.nodes}", f"-n{ranks}", "sh", "-c", pin, "-"]
    output = run([MINICLUSTER, "-N", str(case.nodes), "--", *srun, *bench, "--json"], case)
    times: list[float] = [row["out_of_place"]["time_us"] for row in json.loads(output)["rows"]]
    return statistics.median(times)


def fit(nodes: int) -> list[float]:
    """Latency, time a message and time a byte. On one machine, all time is some CPU's."""
    small, large = (measure(Case(nodes, 2 // nodes, "all_reduce", size)) for size in (SMALL, LARGE))
    return [0, small / 2, large / LARGE / 2]


def predict(case: Case, machine: list[float]) -> float:
    command = [SCALE, str(case.nodes), str(case.per_node), f"{case.collective}:{case.size}"]
    return float(run(command, case, MODEL_MACHINE=" ".join(map(str, machine))).split("|")[4])


def main() -> None:
    machine = [*fit(1), *fit(2), 0, 0, 0, 0, CORES]
    cases = [
        Case(nodes, per_node, collective, size)
        for nodes, per_node in [(1, 2), (2, 1), (4, 1), (4, 4)]
        for collective, size in [
            ("all_reduce", 1 << 18),
            ("all_gather", LARGE),
            ("broadcast", LARGE),
        ]
    ]
    cases += [
        Case(16, 1, collective, 256, tuning)
        for collective in ["all_gather", "all_to_all"]
        for tuning in ["", "message: 0"]
    ]
    print("| Nodes x ranks | Collective | Bytes | Measured, us | Model, us | Model / measured |")
    print("|---|---|--:|--:|--:|--:|")
    errors = []
    for case in cases:
        measured, predicted = measure(case), predict(case, machine)
        errors.append(abs(math.log(predicted / measured)))
        name = case.collective + (", unbundled" if case.tuning else "")
        print(
            f"| {case.nodes} x {case.per_node} | {name} | {case.size} | {measured:.0f} "
            f"| {predicted:.0f} | {predicted / measured:.2f} |"
        )
    typical, worst = math.exp(statistics.median(errors)), math.exp(max(errors))
    print(
        f"\nThe model is off by a factor of {typical:.2f} in the median, and {worst:.2f} at most."
    )


if __name__ == "__main__":
    main()
