import benchmark
import pytest
import torch.distributed as dist


def test_the_benchmark_times_both_and_notices_a_wrong_sum(gloo, monkeypatch):
    monkeypatch.setattr(benchmark, "ROUND_SECONDS", 0)
    times = benchmark.measure(256, {"infiniccl": dist.group.WORLD, "gloo": gloo})
    assert list(times) == ["infiniccl", "gloo"] and min(times.values()) > 0
    monkeypatch.setattr(dist, "all_reduce", lambda tensor, group: None)
    with pytest.raises(SystemExit, match="wrong sum"):
        benchmark.measure(256, {"gloo": gloo})
