"""Runs the distributed_test.py that comes with PyTorch, and prints each outcome as JSON.

Usage: BACKEND=gloo python distributed_suite.py [TEST...]
"""

import json
import multiprocessing
import os
import sys
import tempfile
import unittest

# Tests of subgroups skip themselves on fewer ranks.
os.environ |= {"WORLD_SIZE": "8", "INIT_METHOD": f"file://{tempfile.mkdtemp()}/store"}
names, sys.argv[1:] = sys.argv[1:], []

from infiniccl.groups import backends_of  # noqa: E402
from torch.testing._internal.distributed import distributed_test  # noqa: E402

IS_OURS = os.environ["BACKEND"] == "infiniccl" or "ICCL_INTERCEPT" in os.environ


class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
    def setUp(self):
        super().setUp()
        # Its own way, spawn, would import PyTorch anew in each rank of each test.
        self._start_processes(multiprocessing.get_context("fork").Process)

    def run_test(self, *arguments):
        assert bool(backends_of(None)) == IS_OURS
        super().run_test(*arguments)


outcomes = {}
for name in names or unittest.defaultTestLoader.getTestCaseNames(Suite):
    result = unittest.TestResult()
    unittest.TestSuite([Suite(name)]).run(result)
    for _, text in result.failures + result.errors:
        print(name, text, file=sys.stderr)
    outcomes[name] = (
        "skipped" if result.skipped else "passed" if result.wasSuccessful() else "failed"
    )
print("\nOUTCOMES", json.dumps(outcomes))
