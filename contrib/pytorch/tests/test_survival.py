"""Runs that lose ranks to SIGKILL. ICCL_TEST_SEEDS=N repeats the random ones, and adds the rarer."""

import json
import os
import random
import re
import signal
import subprocess
import sys

import infiniccl
import pytest
import torch
import torch.distributed as dist
from jobs import HERE, TOP, Job, srun

SEEDS = int(os.environ.get("ICCL_TEST_SEEDS", 0))
KILLED = -signal.SIGKILL
SURVIVED = 86  # srun's status
LAST = 23  # training.py's last step
EXAMPLE = [str(TOP / "examples/survive.py"), "--steps=40", "--width=16", "--layers=1"]
STATIC = {"static_graph": True, "gradient_as_bucket_view": True}
UNUSED = {"find_unused_parameters": True}

# A death is (rank, step, place), and one without a step comes when the place is first reached.
CASES = {
    "first step, then rebuilding buckets": {
        "deaths": [(0, 0, "backward"), (2, 0, "end")],
        "ddp": STATIC,
        "hook": "plain",
    },
    "in the recovery, down to one": {
        "deaths": [(3, 5, "optimizer"), (0, None, "shrunk"), (1, None, "restoring")],
        "every": 4,
    },
    "two at once, then the last step": {
        "deaths": [(1, 7, "backward"), (2, 7, "backward"), (0, LAST, "end")],
        "hook": "careless",
    },
    "another group": {
        "deaths": [(0, 3, "optimizer"), (2, None, "regrouping"), (3, 9, "forward")],
        "side": True,
        "ddp": UNUSED,
    },
}
RARER = {
    "after the last step": {"deaths": [(0, None, "finishing")], "hook": "builtin", "every": 5},
    "intercepted": {"deaths": [(0, 2, "start"), (3, 8, "end")], "backend": "gloo"},
}


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    command = [sys.executable, HERE / "survival/launcher.py"]
    variables = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=variables, **pipes) as launcher:

        def run(statuses, *command, **variables):
            folder = tmp_path_factory.mktemp("survival")
            job = [str(folder), len(statuses), {"ICCL_SURVIVE": "yes"} | variables]
            print(json.dumps([*job, *map(str, command)]), file=launcher.stdin, flush=True)
            found = json.loads(launcher.stdout.readline())
            logs = "\n".join(log.read_text() for log in sorted(folder.glob("*.log")))
            assert found == statuses, logs
            return folder, logs

        yield run


@pytest.fixture(scope="module")
def train(launch):
    def run(case, size=4, **variables):
        """Checks that the survivors agree to the bit, and returns their state and all output."""
        lost = [rank for rank, *_ in case.get("deaths", [])]
        statuses = [KILLED if rank in lost else 0 for rank in range(size)]
        if case.get("backend"):
            variables["ICCL_INTERCEPT"] = "torch"
        folder, logs = launch(
            statuses, HERE / "survival/training.py", json.dumps(case), **variables
        )
        members = [rank for rank in range(size) if rank not in lost]
        first, *others = (torch.load(folder / f"{rank}.result") for rank in members)
        assert first["members"] == members
        for other in others:
            torch.testing.assert_close(tensors(other), tensors(first), rtol=0, atol=0)
            assert plain_values(other) == plain_values(first)
        return first, logs

    return run


@pytest.fixture(scope="module")
def undisturbed(train):
    return train({}, size=1)[0]


def tensors(state):
    """Without running statistics, which DDP leaves to differ until the next forward pass."""
    weights = {name: value for name, value in state["model"].items() if "running" not in name}
    return weights, state["optimizer"]["state"]


def plain_values(state):
    return state["step"], state["scheduler"], state["scaler"], state["optimizer"]["param_groups"]


def assert_same_course(state, undisturbed):
    """A step that was skipped, taken twice or given a partial sum moves weights by about 1e-3."""
    weights, expected = tensors(state)[0], tensors(undisturbed)[0]
    torch.testing.assert_close(
        {name: weights[name] for name in expected}, expected, rtol=0, atol=2e-5
    )
    assert plain_values(state)[:3] == plain_values(undisturbed)[:3]


@pytest.mark.parametrize("name", [*CASES, *(RARER if SEEDS else [])])
def test_deaths_at_chosen_places(name, train, undisturbed):
    case = (CASES | RARER)[name]
    state, _ = train(case)
    assert_same_course(state, undisturbed)
    assert bool(state["hook"]) == ("hook" in case)


@pytest.mark.parametrize("seed", range(SEEDS or 1))
def test_deaths_at_random_moments(seed, train, undisturbed):
    chance = random.Random(seed)
    step = chance.randrange(8)
    deaths = [
        (rank, step + chance.choice([0, 0, 1, 4]), chance.uniform(0, 0.02))
        for rank in chance.sample(range(4), chance.choice([2, 2, 3]))
    ]
    case = {"deaths": deaths, "every": chance.choice([1, 1, 3])}
    case["ddp"] = chance.choice([{}, STATIC, UNUSED])
    case["hook"] = chance.choice([None, "plain", "careless", "builtin"])
    assert_same_course(train(case)[0], undisturbed)


@pytest.mark.parametrize("library", ["mccl", "native"][: 2 if SEEDS else 1])
def test_device_tensors(library, train, undisturbed):
    case = {"deaths": [(0, 4, "backward")], "gpu": True}
    state, _ = train(case, size=3, ICCL_BACKEND=library)
    for name in ("module.first.weight", "module.last.weight"):
        torch.testing.assert_close(
            state["model"][name], undisturbed["model"][name], rtol=0, atol=2e-5
        )


@pytest.mark.parametrize("workers", range(2 if SEEDS else 1))
def test_an_epoch_misses_no_sample(workers, train):
    """With PowerSGD, whose state is by bucket."""
    case = {
        "deaths": [(1, 4, "backward")],
        "loader": 1 + workers,
        "hook": "power",
        "ddp": {"gradient_as_bucket_view": True},
    }
    state, logs = train(case, size=3)
    rows = [list(map(int, row.split())) for row in re.findall("^samples (.*)", logs, re.MULTILINE)]
    counted = [row for row in rows if row[2] == min(r[2] for r in rows if r[1] == row[1])]
    for epoch in range(2):
        samples = [sample for row in counted if row[0] == epoch for sample in row[3:]]
        assert set(samples) == set(range(100)) and len(samples) < 103
    assert state["step"] == state["scheduler"]["last_epoch"] == len({row[1] for row in rows})


def test_a_fault_of_the_script_ends_its_rank_and_stop_ends_the_loop(launch):
    case = json.dumps({"fault": [1, 3], "stop": 5})
    folder, logs = launch([0, 1], HERE / "survival/training.py", case)
    assert "RuntimeError: a fault of the script's own" in logs
    assert re.search("iccl: warning: lost rank 1; going on with 1 from step [23]", logs)
    assert torch.load(folder / "0.result")["step"] == 6


def test_a_failure_without_a_loss_is_raised(launch):
    _, logs = launch([1, 1], HERE / "survival/training.py", json.dumps({"mismatch": 2}))
    assert logs.count("DistBackendError: ") >= 2 and "going on" not in logs


def test_shrinking_by_hand(launch):
    launch([KILLED, 0, 0, 0], HERE / "survival/by_hand.py", ICCL_COMPRESS_WHEN="everywhere")


def test_what_cannot_survive_is_refused(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    for backend, reason in [("gloo", "does not run on"), ("cpu:gloo,cuda:infiniccl", "alone")]:
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
        for call in (infiniccl.Survivors, infiniccl.shrink_group):
            with pytest.raises(ValueError, match=reason):
                call()
        dist.destroy_process_group()
    dist.init_process_group("infiniccl", store=dist.HashStore(), rank=0, world_size=1)
    with pytest.raises(TypeError, match="a list lacks state_dict"):
        infiniccl.Survivors([])
    with pytest.raises(ValueError, match="needs a DistributedSampler"):
        next(infiniccl.Survivors().batches(torch.utils.data.DataLoader([0])))
    with pytest.raises(RuntimeError, match="belongs in a loop"), infiniccl.Survivors():
        pass
    dist.destroy_process_group()


def loss_in(output):
    return float(re.search(r"have finished: loss (\S+)", output)[1])


@pytest.fixture(scope="module")
def undisturbed_loss(launch):
    return loss_in(launch([0] * 4, *EXAMPLE)[1])


def assert_two_finish_with(expected, output):
    assert re.search(r"ranks \[\d, \d\] have finished", output), output
    assert "Traceback" not in output, output
    print(f"loss {loss_in(output)}, undisturbed {expected}")
    assert expected < 4.5  # a blind guess has 5.5
    assert loss_in(output) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("seed", range(SEEDS or 1))
def test_the_example_loses_two_of_four_and_reaches_the_same_loss(seed, undisturbed_loss, launch):
    victims = random.Random(seed).sample(range(4), 2)
    statuses = [KILLED if rank in victims else 0 for rank in range(4)]
    _, logs = launch(statuses, *EXAMPLE, "--lose=2", f"--seed={seed}")
    assert_two_finish_with(undisturbed_loss, logs)


if SEEDS:

    @pytest.mark.parametrize("seed", range(SEEDS, SEEDS + 1 + SEEDS // 4))
    def test_the_example_on_two_nodes(seed, undisturbed_loss, tmp_path):
        command = [*srun("-n4", "--iccl-survive=yes"), *EXAMPLE, "--lose=2", f"--seed={seed}"]
        assert_two_finish_with(undisturbed_loss, Job(tmp_path, "log", command).output(SURVIVED))
