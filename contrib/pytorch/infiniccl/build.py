"""Compiles csrc/ against the PyTorch of this Python. As a script, into the folder that it is given.

setup.py runs it as a script, so it imports nothing of the package.
"""

import hashlib
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import torch

OLDEST = (2, 8)
SOURCE = Path(__file__).parent / "csrc"
TORCH = Path(torch.__file__).parent
RELEASE = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])


class BuildError(RuntimeError):
    pass


def check_release() -> None:
    if RELEASE < OLDEST:
        raise BuildError(
            f"infiniccl needs PyTorch {OLDEST[0]}.{OLDEST[1]} or later, and {sys.executable} has "
            f"{torch.__version__}; upgrade PyTorch"
        )
    if not torch.distributed.is_available():
        raise BuildError(f"the PyTorch of {sys.executable} was built without torch.distributed")


def _abi_flags() -> list[str]:
    """What must agree with PyTorch's own build. Older pybind11 takes its ABI from these macros."""
    flags = [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    for name in ("PYBIND11_COMPILER_TYPE", "PYBIND11_STDLIB", "PYBIND11_BUILD_ABI"):
        if value := getattr(torch._C, f"_{name}", None):
            flags.append(f'-D{name}="{value}"')
    return flags


def compile_flags() -> list[str]:
    """For any code against this PyTorch. Conda keeps its headers in the prefix."""
    roots = [TORCH / "include"]
    if not (roots[0] / "ATen").is_dir():
        roots.append(Path(sys.base_prefix, "include"))
    folders = [*roots, *(root / "torch/csrc/api/include" for root in roots)]
    folders.append(Path(sysconfig.get_path("include")))
    standard = "-std=c++17" if RELEASE < (2, 12) else "-std=c++20"
    return [standard, *_abi_flags(), *(f"-isystem{folder}" for folder in folders)]


def file_name() -> str:
    """Differs for each build of PyTorch, and for each version of the source."""
    identity = hashlib.sha256(repr([torch.version.git_version, _abi_flags()]).encode())
    for file in sorted(SOURCE.glob("*.?pp")):
        identity.update(file.read_bytes())
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    return f"backend-{torch.__version__}-{identity.hexdigest()[:12]}{suffix}"


def compile_module(source: Path, target: Path, *flags: str) -> None:
    """`target` appears whole or not at all."""
    check_release()
    partial = target.with_name(f"{target.name}.{os.uname().nodename}.{os.getpid()}")
    command = [*shlex.split(os.environ.get("CXX", "c++")), *compile_flags(), "-O1", *flags]
    command += ["-shared", "-fPIC", "-fvisibility=hidden", "-pthread", str(source)]
    command += [*shlex.split(os.environ.get("CXXFLAGS", "")), "-o", str(partial), f"-L{TORCH}/lib"]
    command += ["-ltorch_python", "-ltorch_cpu", "-lc10", "-ldl"]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
    except (OSError, subprocess.CalledProcessError) as error:
        output = getattr(error, "stderr", str(error)).splitlines()
        errors = [line for line in output if "error" in line] or output
        raise BuildError(
            f"cannot compile infiniccl for PyTorch {torch.__version__}:\n"
            + "\n".join(errors[:10])
            + "\nIt needs Python's headers (python3-dev) and g++ 11 or later, or the compiler "
            "that CXX names. Where this node has none, run pip install on one that does."
        ) from None
    partial.replace(target)


def build(folder: Path) -> None:
    # The library's headers: pip copies them into the package, and the source tree has its own.
    headers = [f"-I{SOURCE}", f"-I{SOURCE}/../../../../include"]
    compile_module(SOURCE / "module.cpp", folder / file_name(), *headers)


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]))
    except BuildError as failure:
        sys.exit(str(failure))
