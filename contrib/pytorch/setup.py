"""Builds the backend for the PyTorch that is installed, which pip hides from a build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

HEADERS = Path(__file__).resolve().parents[2] / "include/infiniccl"

# pip isolates a build through these two. An older infiniccl must not be loaded with PyTorch.
OUTSIDE = dict(os.environ, TORCH_DEVICE_BACKEND_AUTOLOAD="0")
if "pip-build-env-" in OUTSIDE.get("PYTHONPATH", ""):
    del OUTSIDE["PYTHONPATH"]
    OUTSIDE.pop("PYTHONNOUSERSITE", None)

PROBE = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is None)"
HAS_TORCH = subprocess.run([sys.executable, "-c", PROBE], env=OUTSIDE, check=False).returncode == 0


class BuildWithBackend(build_py):
    def run(self) -> None:
        """Without a PyTorch in sight, the package compiles the backend at first use."""
        if self.editable_mode:
            return
        package = Path(self.build_lib, "infiniccl")
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        shutil.copytree(HEADERS, package / "csrc/infiniccl")
        command = [sys.executable, str(package / "build.py"), str(package)]
        if HAS_TORCH and subprocess.run(command, env=OUTSIDE, check=False).returncode:
            sys.exit(1)


class ForOnePlatform(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(
    # With no version, and only if it is missing, so that pip has no cause to replace the user's.
    install_requires=[] if HAS_TORCH else ["torch"],
    cmdclass={"build_py": BuildWithBackend},
    distclass=ForOnePlatform,
)
