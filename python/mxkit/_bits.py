"""Moves elements of a dtype that the extension has no name for, by seeing them as integers."""

import sys
from collections.abc import Callable

from mxkit import _native
from mxkit._frameworks import Array, dtype_name, framework_of
from mxkit._views import expand, shape_of

_CARRIERS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64"}


def is_foreign(array: Array) -> bool:
    if framework_of(array) not in ("numpy", "torch", "jax"):  # which can view any dtype so
        return False
    dtype = array.dtype
    if getattr(dtype, "hasobject", False) or getattr(array, "is_quantized", False):
        return False  # its bytes are not all that it holds
    return dtype_name(dtype) not in _native.whole_byte_dtypes or not getattr(dtype, "isnative", 1)


class Carrier:
    """An element becomes an integer or, if none has its size, a last dimension of bytes."""

    def __init__(self, like: Array) -> None:
        self.dtype, self.rank = like.dtype, like.ndim
        self.last: tuple[int, ...] = (
            () if self.dtype.itemsize in _CARRIERS else (self.dtype.itemsize,)
        )

    def pack(self, array: Array, name: str) -> Array:
        if getattr(array, "dtype", None) != self.dtype:
            kind = getattr(array, "dtype", type(array).__name__)
            raise TypeError(f"{name} has dtype {kind}; it must be {self.dtype}")
        _native.check_array(array, name)  # a view would lose what it looks for
        if self.last:
            return array[..., None].view("uint8")
        carrier = _CARRIERS[self.dtype.itemsize]
        is_torch = framework_of(array) == "torch"
        return array.view(getattr(sys.modules["torch"], carrier) if is_torch else carrier)

    def unpack(self, array: Array) -> Array:
        return array.view(self.dtype)[..., 0] if self.last else array.view(self.dtype)

    def along(
        self, call: Callable[..., Array], indices: Array, axis: int, out: Array, **inputs: Array
    ) -> Array:
        """call(indices, axis, out, *inputs) on carriers. `out` may be None."""
        packed = [self.pack(array, name) for name, array in inputs.items()]
        target = None if out is None else self.pack(out, "out")
        try:
            result = call(*self._widen(indices, axis), target, *packed)
        except (IndexError, TypeError, ValueError) as error:
            failure = error
        else:
            return self.unpack(result) if out is None else out
        if self.last:  # the first bytes alone fail in the same way, with the caller's own shapes
            spare = None if target is None else target[..., 0].copy()
            call(indices, axis, spare, *(array[..., 0] for array in packed))
        raise failure

    def _widen(self, indices: Array, axis: int) -> tuple[Array, int]:
        """For a last dimension of bytes, which no axis may name."""
        if not self.last:
            return indices, axis
        wide = expand(indices[..., None], "indices", shape_of(indices, "indices") + self.last)
        return wide, axis - 1 if axis < 0 else axis + (axis >= self.rank)
