"""InfiniCCL as a backend of torch.distributed."""


def autoload() -> None:
    """PyTorch's entry point, which has this package imported at the end of `import torch`.

    It comes before the imports, since `import infiniccl` may be what imports torch.
    """


import torch.distributed  # noqa: E402

if torch.distributed.is_available():
    from .groups import ProcessGroupInfiniCCL, set_compression
    from .registration import register
    from .shrinking import original_ranks, shrink_group
    from .survivors import Survivors

    __all__ = [
        "ProcessGroupInfiniCCL",
        "Survivors",
        "original_ranks",
        "set_compression",
        "shrink_group",
    ]
    register()
