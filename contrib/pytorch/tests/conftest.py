"""Prints each outcome as tests/run counts it. In a job, rank 0 speaks for those that pass."""

import os


def pytest_runtest_logreport(report):
    if report.failed:
        print(f"\nFAIL: {report.nodeid}", flush=True)
    elif report.skipped:
        print(f"\nSKIP: {report.nodeid}: {report.longrepr[2]}", flush=True)
    elif report.when == "call" and os.environ.get("RANK", "0") == "0":
        print(f"PASS: {report.nodeid} ({report.duration:.1f} s)", flush=True)


def pytest_report_teststatus(report):
    return (report.outcome if report.when == "call" or report.failed else ""), "", ""
