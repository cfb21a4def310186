"""Importing this package makes "infiniccl" a backend of torch.distributed."""

import torch.distributed

from .group import BACKEND, DEVICES, ProcessGroupInfiniCCL

__all__ = ["ProcessGroupInfiniCCL"]

torch.distributed.Backend.register_backend(BACKEND, ProcessGroupInfiniCCL, devices=DEVICES)
