"""Loads the compiled backend, at first need: `import torch` must stay quick, and never fail."""

import atexit
import fcntl
import functools
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

import torch

from . import build


def _find_or_build() -> Path:
    """pip has built one for the PyTorch that it saw. Any other gets its own, in the user's cache."""
    build.check_release()
    name = build.file_name()
    if (installed := Path(__file__).with_name(name)).exists():
        return installed
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "infiniccl")
    if not (cache / name).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            if not (cache / name).exists():
                print(
                    f"iccl: warning: compiling the backend for PyTorch {torch.__version__} into "
                    f"{cache}, which takes about a minute, once",
                    file=sys.stderr,
                    flush=True,
                )
                build.build(cache)
    return cache / name


@functools.cache
def load() -> ModuleType:
    spec = importlib.util.spec_from_file_location("infiniccl._backend", _find_or_build())
    assert spec
    module = importlib.util.module_from_spec(spec)
    assert spec.loader
    spec.loader.exec_module(module)
    return module


# Registered early, so that it runs after the program's own handlers, which may still make calls.
@atexit.register
def _close_all() -> None:
    if load.cache_info().currsize:
        load().close_all(hasattr(sys, "last_value"))  # an exception has ended the script
