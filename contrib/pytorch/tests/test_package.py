"""What pip has installed, and what a user is told when a part is missing."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest
from infiniccl import build

ONE_RANK = """
import torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
print("gloo is", type(dist.group.WORLD._get_backend(dist.group.WORLD._device_types[0])).__name__)
dist.new_group(backend="infiniccl")
"""


def test_pip_has_built_for_this_pytorch_and_asks_for_no_other():
    assert not importlib.metadata.requires("infiniccl")
    assert Path(build.__file__).with_name(build.file_name()).exists()


def test_an_old_release_gets_a_plain_message(monkeypatch, tmp_path):
    monkeypatch.setattr(build, "RELEASE", (2, 7))
    with pytest.raises(build.BuildError, match="needs PyTorch 2.8 or later, and .*python has"):
        build.build(tmp_path)


def test_a_missing_compiler_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(build.BuildError, match="(?s)no-such-compiler.*CXX"):
        build.build(tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_the_library_only_our_groups_fail(tmp_path):
    (tmp_path / "libinfiniccl.so.0").touch()
    variables = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "GLOO_SOCKET_IFNAME": "lo"}
    job = subprocess.run(
        [sys.executable, "-c", ONE_RANK], env=variables, capture_output=True, text=True
    )
    assert "gloo is ProcessGroupGloo" in job.stdout
    assert "cannot load InfiniCCL" in job.stderr and "LD_LIBRARY_PATH" in job.stderr
