"""Starts jobs, inside a minicluster of two nodes."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
TOP = HERE.parents[2]
BUILD = Path(os.environ["ICCL_BUILD"])
LIMIT = 600


def srun(*options):
    return ["srun", "--quiet", "--iccl", "-N2", *options, sys.executable]


def report(profile):
    text = subprocess.check_output([BUILD / "bin/iccl-report", "--json", profile])
    (run,) = json.loads(text)["runs"]
    return run


class Job:
    def __init__(self, folder, name, command, **variables):
        self.log = folder / name
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=TOP / "examples",
                env=os.environ | {"OMP_NUM_THREADS": "1"} | variables,
            )

    def output(self, status=0):
        if self.process.returncode is None:
            self.process.communicate(timeout=LIMIT)
        text = self.log.read_text()
        assert self.process.returncode == status, text
        return text
