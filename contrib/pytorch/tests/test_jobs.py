"""Whole jobs, inside a minicluster of two nodes. They start together, as each mostly imports torch."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TOP = HERE.parents[2]
BUILD = Path(os.environ["ICCL_BUILD"])
PYTEST = ["-m", "pytest", "-qs", "--tb=short", "-p", "no:cacheprovider"]
LIMIT = 300


def srun(*options):
    return ["srun", "--quiet", "--iccl", "-N2", *options, sys.executable]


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
        self.process.communicate(timeout=LIMIT)
        text = self.log.read_text()
        assert self.process.returncode == status, text
        return text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jobs")


@pytest.fixture(scope="module")
def jobs(folder):
    # The installed package comes before its source, which lies beside the benchmark.
    paths = os.pathsep.join([os.environ["PYTHONPATH"], str(TOP / "examples"), str(HERE.parent)])
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", *PYTEST, HERE / "cuda"]
    options = ["--job-name=untidy", "--input=all", f"--iccl-profile={folder}/profile"]
    options += ["--iccl-compress=int8", "--iccl-compress-when=always"]
    int4 = ["--iccl-compress=int4", "--iccl-compress-when=always"]
    example = ["sbatch", "--wait", f"--output={folder}/trained", "train.sbatch"]
    gpus = {"CUDA_HOME": f"{BUILD}/tests/standins/sdk/nvidia", "STANDIN_DEVICES": "2"}
    commands = {
        "ranks": ([*srun("-n3", "--kill-on-bad-exit"), *PYTEST, HERE / "ranks"], {}),
        "untidy": ([*srun(*options), HERE / "scripts/untidy.py"], {}),
        "lossy": ([*srun(*int4), HERE / "scripts/lossy.py"], {}),
        "crash": ([*srun(), HERE / "scripts/crash.py"], {}),
        "gloo": ([*srun(), HERE / "scripts/plain_gloo.py"], {}),
        "example": ([*example, "--steps=40", "--width=32", "--layers=1"], {}),
        "cuda": (torchrun, gpus),
    }
    started = {
        name: Job(folder, name, command, PYTHONPATH=paths, **variables)
        for name, (command, variables) in commands.items()
    }
    yield started
    for job in started.values():
        job.process.terminate()


def test_status_compression_profile_and_exit(jobs, folder):
    deadline, verdict = time.monotonic() + LIMIT, ""
    while not re.match(r"never entered: rank 1 on n2 has not entered AllReduce", verdict):
        assert time.monotonic() < deadline and jobs["untidy"].process.poll() is None, verdict
        time.sleep(1)
        number = subprocess.getoutput("squeue -h --name=untidy -o %i")
        status = [BUILD / "bin/iccl-status", number]
        verdict = subprocess.run(status, capture_output=True, text=True, check=False).stdout

    output = jobs["untidy"].output()
    errors = re.findall(r"^error (.*)", output, re.MULTILINE)
    assert len(errors) == 2 and errors[0] == errors[1] and 1e-4 < float(errors[0]) < 0.03
    assert output.count("last 2") == 2
    assert "iccl: warning: results are approximate" in output and output.count("iccl:") == 1

    report = subprocess.check_output([BUILD / "bin/iccl-report", "--json", folder / "profile"])
    assert "AllReduce" in json.dumps(json.loads(report))


def test_a_lossy_codec_changes_gradients_but_not_weights(jobs):
    errors = re.findall(r"error ([\d.e-]+)", jobs["lossy"].output())
    assert len(errors) == 2 and all(0.01 < float(error) < 0.5 for error in errors)


def test_an_exception_ends_the_other_ranks(jobs):
    assert re.search("DistBackendError: .*rank 1 on n2 aborted", jobs["crash"].output(status=1))


def test_a_gloo_script_starts_from_the_plugins_variables(jobs):
    lines = re.findall(r"rank \d of \d has \d", jobs["gloo"].output())
    assert sorted(lines) == ["rank 0 of 2 has 3", "rank 1 of 2 has 3"]


def test_the_example_learns(jobs, folder):
    jobs["example"].output()
    loss = re.search(r"2 ranks, \d+ weights: loss (\S+)", (folder / "trained").read_text())
    assert float(loss[1]) < 4.5  # a blind guess has 5.5


@pytest.mark.parametrize("name", ["cuda", "ranks"])
def test_suite(jobs, name):
    outcomes = re.findall(r"^(?:PASS|SKIP): .*", jobs[name].output(), re.MULTILINE)
    assert outcomes
    print(*outcomes, sep="\n")
