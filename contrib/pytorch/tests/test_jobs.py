"""Whole jobs, inside a minicluster of two nodes. They start together, as each mostly imports torch."""

import json
import os
import re
import shlex
import subprocess
import sys
import time

import pytest
from jobs import BUILD, HERE, LIMIT, TOP, Job, report, srun

PYTEST = ["-m", "pytest", "-qsx", "--tb=short", "-p", "no:cacheprovider"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jobs")


@pytest.fixture(scope="module")
def jobs(folder):
    # The installed package comes before its source, which lies beside the benchmark.
    folders = [os.environ["PYTHONPATH"], TOP / "examples", TOP / "contrib/measure", HERE.parent]
    paths = os.pathsep.join(map(str, folders))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", *PYTEST, HERE / "gpu"]
    options = ["--job-name=untidy", "--input=all", f"--iccl-profile={folder}/profile"]
    options += ["--iccl-compress=int8", "--iccl-compress-when=always"]
    int4 = ["--iccl-compress=int4", "--iccl-compress-when=always"]
    example = ["sbatch", "--wait", f"--output={folder}/trained", "train.sbatch"]
    unchanged = HERE / "scripts/unchanged.py"
    on_each_node = (
        f"{shlex.quote(sys.executable)} -m torch.distributed.run --nnodes=2 --nproc-per-node=2 "
        "--node-rank=$RANK --master-addr=$MASTER_ADDR --master-port=$MASTER_PORT "
        f"{shlex.quote(str(unchanged))} gloo"
    )

    def intercepted(name):
        return ["--iccl-intercept=torch", f"--iccl-profile={folder}/{name}.profile"]

    commands = {
        "ranks": ([*srun("-n3", "--kill-on-bad-exit"), *PYTEST, HERE / "ranks"], {}),
        "untidy": ([*srun(*options), HERE / "scripts/untidy.py"], {}),
        "lossy": ([*srun(*int4), HERE / "scripts/lossy.py"], {}),
        "crash": ([*srun(), HERE / "scripts/crash.py"], {}),
        "unchanged": ([*srun(*intercepted("unchanged")), unchanged, "none", "gloo", "nccl"], {}),
        "torchrun": ([*srun(*intercepted("torchrun"))[:-1], "sh", "-c", on_each_node], {}),
        "missing": ([*srun("--iccl-intercept=torch"), unchanged, "gloo"], {"PYTHONPATH": ""}),
        "example": ([*example, "--steps=40", "--width=32", "--layers=1"], {}),
        "gpu": (torchrun, {}),
    }
    started = {
        name: Job(folder, name, command, **{"PYTHONPATH": paths} | variables)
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
    assert output.count("last 2") == output.count("together") == 2
    assert "iccl: warning: results are approximate" in output and output.count("iccl:") == 1

    assert "AllReduce" in json.dumps(report(folder / "profile"))


def test_a_lossy_codec_changes_gradients_but_not_weights(jobs):
    errors = re.findall(r"error ([\d.e-]+)", jobs["lossy"].output())
    assert len(errors) == 2 and all(0.01 < float(error) < 0.5 for error in errors)
    errors = re.findall(r"int8 ([\d.e-]+)", jobs["lossy"].output())
    assert len(errors) == 2 and all(1e-4 < float(error) < 0.01 for error in errors)


def test_an_exception_ends_the_other_ranks(jobs):
    assert re.search("DistBackendError: .*rank 1 on n2 aborted", jobs["crash"].output(status=1))


@pytest.mark.parametrize(
    ("name", "size", "backends"),
    [("unchanged", 2, ["None", "gloo", "nccl"]), ("torchrun", 4, ["gloo"])],
)
def test_an_unchanged_script_runs_through_us(name, size, backends, jobs, folder):
    output = jobs[name].output()
    assert output.count(f"of {size} has trained") == size * len(backends) and "iccl:" not in output
    run = report(folder / f"{name}.profile")
    assert run["size"] == size
    assert {group["name"] for group in run["groups"]} == {f"for {each}" for each in backends}
    assert run["steps"]["count"] >= 2  # the first is start-up


def test_without_the_package_the_user_is_told_and_gloo_runs(jobs):
    output = jobs["missing"].output()
    assert output.count("of 2 has trained") == 2
    assert f"{sys.executable} lacks the package infiniccl" in output


def test_the_example_learns(jobs, folder):
    jobs["example"].output()
    loss = re.search(r"2 ranks, \d+ weights: loss (\S+)", (folder / "trained").read_text())
    assert float(loss[1]) < 4.5  # a blind guess has 5.5


@pytest.mark.parametrize("name", ["gpu", "ranks"])
def test_suite(jobs, name):
    outcomes = re.findall(r"^(?:PASS|SKIP): .*", jobs[name].output(), re.MULTILINE)
    assert outcomes
    print(*outcomes, sep="\n")
