"""A copy of some state in memory, which can be sent to other ranks."""

import io
import pickle
from typing import Any

import torch
from torch import Tensor

from .shrinking import broadcast_bytes


class _Pickler(pickle.Pickler):
    """Sets the tensors aside."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.tensors: list[Tensor] = []

    def persistent_id(self, value: object) -> int | None:
        if not issubclass(type(value), Tensor):  # several times as fast as isinstance
            return None
        assert isinstance(value, Tensor)
        self.tensors.append(value.detach())
        return len(self.tensors) - 1


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, tensors: list[Tensor]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._tensors = tensors

    def persistent_load(self, place: int) -> Tensor:
        return self._tensors[place].clone()  # an optimizer keeps the tensors that it is given


def _copy(tensor: Tensor, room: Tensor | None) -> Tensor:
    if (
        room is not None
        and room.layout == tensor.layout == torch.strided
        and (room.shape, room.dtype, room.device) == (tensor.shape, tensor.dtype, tensor.device)
    ):
        return room.copy_(tensor)
    return tensor.clone()


class Snapshot:
    """Its tensors stay on their devices, and the next copy reuses their memory."""

    def __init__(self) -> None:
        self._pickled = b""
        self._tensors: list[Tensor] = []

    def save(self, state: object) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file)
        pickler.dump(state)
        spare = iter(self._tensors)
        self._tensors = [_copy(tensor, next(spare, None)) for tensor in pickler.tensors]
        self._pickled = file.getvalue()

    def load(self) -> Any:
        return _Unpickler(self._pickled, self._tensors).load()

    def broadcast(self, backend: Any, root: int, device: torch.device) -> None:
        """All or nothing. What the root has on a device goes to `device`."""
        file = io.BytesIO()
        if backend.rank() == root:
            torch.save([self._pickled, [(t.cpu(), t.is_cpu) for t in self._tensors]], file)
        received = broadcast_bytes(backend, file.getbuffer(), root)
        if backend.rank() != root:
            self._pickled, tensors = torch.load(io.BytesIO(received), weights_only=False)
            self._tensors.clear()  # first, to make room on the device
            self._tensors = [tensor if is_cpu else tensor.to(device) for tensor, is_cpu in tensors]
