import benchmark
import ddp
import pytest
import torch.distributed as dist


def test_the_benchmark_times_both_and_notices_a_wrong_sum(gloo, monkeypatch):
    monkeypatch.setattr(benchmark, "ROUND_SECONDS", 0)
    times = benchmark.measure(256, {"infiniccl": dist.group.WORLD, "gloo": gloo})
    assert list(times) == ["infiniccl", "gloo"] and min(times.values()) > 0
    monkeypatch.setattr(dist, "all_reduce", lambda tensor, group: None)
    with pytest.raises(SystemExit, match="wrong sum"):
        benchmark.measure(256, {"gloo": gloo})


def test_the_benchmark_of_steps_times_all_three(monkeypatch):
    monkeypatch.setattr(ddp, "STEPS_IN_A_TURN", 1)
    times = ddp.measure(ddp.parse_arguments(["--width=8", "--turns=1"]))
    assert list(times) == ["gloo", "infiniccl", "int8"] and min(times.values()) > 0
