#!/usr/bin/env python3
"""Stops rank 0 before each of its messages in a shrink, when only its node has heard the news."""

import signal
from functools import partial

from harness import run_all
from survival import PATIENCE, TIMEOUT, Survivors

VENDORS = {"native": ["cpu"] * 3, "nccl": ["nvidia"] * 3, "hybrid": ["nvidia", "cpu", "nvidia"]}
MESSAGES = 20


def run(backend, message):
    with Survivors((2, 1), timeout=TIMEOUT, device=int(backend != "native")) as job:
        job.env["ICCL_SURVIVE"] = "yes"
        job.start_on(VENDORS[backend]).wait_ready()
        job.ranks[0].tell(f"{signal.SIGSTOP:d} send {message}")
        job.wait_stopped(0, PATIENCE)
        job.expect_members([1, 2])


if __name__ == "__main__":
    cases = [
        (f"{backend}, message {message}", partial(run, backend, message))
        for backend in VENDORS
        for message in range(1, MESSAGES + 1)
    ]
    run_all(cases, len(cases))
