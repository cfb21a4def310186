"""Warns under --iccl-intercept=torch if this Python lacks the package that intercepts.

The launcher appends this folder to PYTHONPATH, and `import torch` calls main() through the entry
point beside this file. It runs in whatever Python the job has, from 3.9 on.
"""

import contextlib
import os
import shlex
import sys
from importlib import metadata
from pathlib import Path

LOCAL_RANKS = ("LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")
# Names the Python that has warned, so that torchrun's workers and data loaders do not repeat it.
WARNED = "ICCL_TORCH_WARNED"


def is_due() -> bool:
    words = os.environ.get("ICCL_INTERCEPT", "").lower().split(",")
    return (
        "torch" in map(str.strip, words)
        and os.environ.get("ICCL_LOG", "").lower() != "error"
        and os.environ.get(WARNED) != sys.executable
        and all(os.environ.get(name, "0") == "0" for name in LOCAL_RANKS)
    )


def find_problem() -> str:
    """Empty if PyTorch will load the package."""
    try:
        package = metadata.distribution("infiniccl")
    except metadata.PackageNotFoundError:
        return "lacks the package infiniccl"
    if any(entry.group == "torch.backends" for entry in package.entry_points):
        return ""
    return f"has infiniccl {package.version}, which cannot intercept"


def install_command() -> str:
    source = Path(__file__).resolve().with_name("source.tar.gz").as_uri()
    pip = [sys.executable, "-m", "pip", "install"]
    return shlex.join([*pip, f"{source}#subdirectory=contrib/pytorch"])


def main() -> None:
    # Any exception would fail `import torch`.
    with contextlib.suppress(Exception):
        if is_due() and (problem := find_problem()):
            os.environ[WARNED] = sys.executable
            sys.stderr.write(
                f"iccl: warning: --iccl-intercept=torch: {sys.executable} {problem}, so the job "
                f"runs on PyTorch's own backends; run: {install_command()}\n"
            )
