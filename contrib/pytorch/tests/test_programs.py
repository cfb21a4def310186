"""Other people's programs and tests, unchanged, on gloo and then under --iccl-intercept=torch."""

import json
import os
import re
import shutil
import sys
from collections import Counter

import pytest
from jobs import HERE, TOP, Job, report, srun

PROGRAMS = HERE / "programs"
PATHS = os.pathsep.join([os.environ["PYTHONPATH"], str(TOP / "examples")])

# The tests of PyTorch's that pass on gloo, and fail on us; and why.
EXCEPTIONS = {
    "test_ddp_logging_data_cpu": "DDP's log calls every plugin 'custom', and counts gloo's threads"
}


def printed(word, job):
    return json.loads(re.search(rf"{word} (.*)", job.output())[1])


@pytest.mark.parametrize("program", ["trainer", "with_accelerate", "with_lightning", "compiled"])
def test_losses_equal_gloos(program, tmp_path):
    def losses(name, *options):
        command = [*srun("--ntasks-per-node=1", *options), PROGRAMS / f"{program}.py"]
        return printed("LOSSES", Job(tmp_path, name, command, PYTHONPATH=PATHS))

    theirs = losses("gloo")
    # Two terms add up to the same bits in either order.
    assert losses("ours", "--iccl-intercept=torch", f"--iccl-profile={tmp_path}/profile") == theirs
    assert len(set(theirs)) == 6
    run = report(tmp_path / "profile")
    assert run["steps"]["count"] == 5 and all(rank["wire_bytes"] > 1e5 for rank in run["ranks"])


def test_distilgpt2_keeps_its_weights_under_int4(tmp_path):
    options = ["--iccl-intercept=torch", "--iccl-compress=int4", "--iccl-compress-when=always"]
    options.append(f"--iccl-profile={tmp_path}/profile")
    Job(tmp_path, "log", [*srun(*options), PROGRAMS / "wrapped_weights.py"]).output()
    assert all(rank["wire_bytes"] > 1e8 for rank in report(tmp_path / "profile")["ranks"])


def test_a_pytorch_that_pip_did_not_see_gets_its_backend_at_first_use(tmp_path):
    shutil.copytree(
        os.environ["PYTHONPATH"], tmp_path / "site", ignore=shutil.ignore_patterns("*.so")
    )
    command = [*srun("--iccl-intercept=torch"), HERE / "scripts/unchanged.py", "gloo"]
    for notices in (1, 0):
        job = Job(tmp_path, "log", command, PYTHONPATH=tmp_path / "site", XDG_CACHE_HOME=tmp_path)
        assert job.output().count("compiling the backend") == notices
        assert job.output().count("has trained") == 2


def test_pytorchs_own_tests_pass_as_on_gloo(tmp_path):
    command = [sys.executable, PROGRAMS / "distributed_suite.py"]
    common = {"TMPDIR": str(tmp_path), "GLOO_SOCKET_IFNAME": "lo"}
    jobs = [
        Job(tmp_path, "gloo", command, BACKEND="gloo", **common),
        Job(tmp_path, "intercepted", command, BACKEND="gloo", ICCL_INTERCEPT="torch", **common),
        Job(tmp_path, "by name", command, BACKEND="infiniccl", **common),
    ]
    gloo, ours, by_name = (printed("OUTCOMES", job) for job in jobs)
    passing = [name for name, outcome in gloo.items() if outcome == "passed"]
    assert len(passing) > 80
    assert {name for name in passing if ours[name] != "passed"} == set(EXCEPTIONS)
    # Under a name that is not PyTorch's own, many tests skip themselves.
    assert {name for name in passing if by_name[name] == "failed"} == set(EXCEPTIONS)
    for name, outcomes in [("gloo", gloo), ("intercepted", ours), ("by name", by_name)]:
        print(name, Counter(outcomes.values()))
