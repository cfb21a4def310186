#!/usr/bin/env python3
"""Times a whole srun of 16 ranks on 4 nodes, ours and MPI's in turn. Runs inside a minicluster.

Usage: startup.py OUR_PROGRAM MPI_PROGRAM [VARIABLE=VALUE for MPI]...
"""

import statistics
import subprocess
import sys
import time

TURNS = 11
SRUN = ["srun", "-N4", "--ntasks-per-node=4"]


def seconds(arguments: list[str]) -> float:
    start = time.monotonic()
    subprocess.run([*SRUN, *arguments], check=True, stdout=subprocess.DEVNULL)
    elapsed = time.monotonic() - start
    time.sleep(0.3)  # the nodes finish with one job before the next is timed
    return elapsed


def main(ours: str, theirs: str, *variables: str) -> None:
    sides = {
        "InfiniCCL": ["--iccl", ours],
        "Open MPI": ["--mpi=pmix", "env", "OMPI_MCA_mpi_yield_when_idle=1", *variables, theirs],
        "`true`": ["--mpi=pmix", "true"],
    }
    turns = [{name: seconds(arguments) for name, arguments in sides.items()} for _ in range(TURNS)]
    medians = {name: statistics.median(turn[name] for turn in turns) for name in sides}
    print("| Program | Seconds | Over Open MPI |\n|---|--:|--:|")
    for name, median in medians.items():
        print(f"| {name} | {median:.3f} | {median / medians['Open MPI']:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
