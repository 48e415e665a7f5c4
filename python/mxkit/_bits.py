"""Moves elements of a dtype that the extension has no name for, by seeing them as integers."""

import sys
from typing import NamedTuple

from mxkit import _native
from mxkit._frameworks import Array, dtype_name

_CARRIERS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64"}


def is_foreign(array: Array) -> bool:
    """NumPy, PyTorch and JAX can all view an array as another dtype."""
    dtype = getattr(array, "dtype", None)
    if not hasattr(dtype, "itemsize") or not hasattr(array, "view"):
        return False
    if getattr(dtype, "hasobject", False) or getattr(array, "is_quantized", False):
        return False  # its bytes are not all that it holds
    return dtype_name(dtype) not in _native.whole_byte_dtypes or not getattr(dtype, "isnative", 1)


class Carrier(NamedTuple):
    """An element becomes one integer or, if it is of no such size, a last dimension of `parts`."""

    like: Array
    parts: int

    @classmethod
    def of(cls, like: Array) -> "Carrier":
        size = like.dtype.itemsize
        return cls(like, 1 if size in _CARRIERS else size)

    def pack(self, array: Array, name: str) -> Array:
        if getattr(array, "dtype", None) != self.like.dtype:
            kind = getattr(array, "dtype", type(array).__name__)
            raise TypeError(f"{name} has dtype {kind}; it must be {self.like.dtype}")
        carrier = _CARRIERS[self.like.dtype.itemsize // self.parts]
        torch = sys.modules.get("torch")
        if torch and isinstance(array, torch.Tensor):
            if array.is_conj() or (array.requires_grad and torch.is_grad_enabled()):
                raise ValueError(f"{name} is lazily conjugated or requires grad; pass a plain tensor")
            return array.view(getattr(torch, carrier))
        return (array if self.parts == 1 else array[..., None]).view(carrier)

    def widen(self, array: Array) -> Array:
        """A view that repeats along the last dimension, if there is one."""
        if self.parts == 1:
            return array
        numpy = sys.modules["numpy"]  # no other framework has such sizes
        return numpy.broadcast_to(numpy.asarray(array)[..., None], (*array.shape, self.parts))

    def axis(self, axis: int) -> int:
        if not -self.like.ndim <= axis < self.like.ndim:
            raise ValueError(f"axis is {axis}, but arr has rank {self.like.ndim}")
        return int(axis % self.like.ndim)

    def unpack(self, array: Array) -> Array:
        result = array.view(self.like.dtype)
        return result if self.parts == 1 else result[..., 0]
