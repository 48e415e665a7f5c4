"""MX quantisation."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, Literal

from mxkit._frameworks import Array, dtype_name
from mxkit._tracing import kernels_for, number_in

_Name = Literal["e4m3", "e5m2", "e2m1", "e1m2", "e2m3", "e3m2", "int8", "nvfp4", "mxfp4", "mxfp8"]
Format = _Name | Literal["MXFP4", "MXFP8", "NVFP4"]
ScaleRule = Literal["floor", "ceil", "even", "rceil", "compressed_tensors", "mse"]
Rounding = Literal["rint", "round", "floor"]
ScaleLayout = Literal["plain", "paired", "swizzled"]


class MxTensor:
    """A quantised tensor: its codes, its scales, and what is needed to read them.

    `mx_quantize` returns one. Build one yourself around bytes from elsewhere; nothing is copied.
    Each argument is also a field.

    Args:
        data: The codes, as uint8 or as the format's own dtype. FP4 holds two a byte along the last
            dimension, the first in the low nibble. FP6 holds one.
        scales: A byte for each block, as uint8 or as their own dtype: E4M3 for nvfp4, else E8M0.
        format: As for `mx_quantize`, like `axis`, `block_size` and `scale_layout`.
        shape: That of the unquantised tensor. It is needed only if `data` is flat, as `bytes` are.
        global_scale: For nvfp4, the multiplier of every value: a number or a one-element array.
            It is needed, so pass 1 for codes that have none.
    """

    __slots__ = (
        "__weakref__",
        "axis",
        "block_size",
        "data",
        "format",
        "global_scale",
        "scale_layout",
        "scales",
        "shape",
    )
    shape: tuple[int, ...]
    block_size: int

    def __init__(
        self,
        data: Array,
        scales: Array,
        format: Format,
        *,
        shape: Sequence[int] | None = None,
        axis: int = -1,
        block_size: int | None = None,
        scale_layout: ScaleLayout = "plain",
        global_scale: float | Array | None = None,
    ) -> None:
        self.data, self.scales, self.format = data, scales, format
        self.axis, self.scale_layout = axis, scale_layout
        self.global_scale = as_scale(global_scale)
        self.shape, self.block_size = shape, block_size  # type: ignore[assignment]
        self.format, self.shape, self.block_size = kernels_for(data).mx_describe(self)

    def __repr__(self) -> str:
        return (
            f"MxTensor({self.format!r}, shape={self.shape}, axis={self.axis}, "
            f"block_size={self.block_size}, scale_layout={self.scale_layout!r})"
        )


def assemble(fields: Sequence[Any], axis: int, layout: ScaleLayout) -> MxTensor:
    """An MxTensor of the fields that the extension returned, which need no second check."""
    q = MxTensor.__new__(MxTensor)
    q.data, q.scales, q.global_scale, q.format, q.shape, q.block_size = fields
    q.axis, q.scale_layout = axis, layout
    return q


def as_scale(scale: Any) -> Any:
    """A float, unless it is None or an array that the library can read where it lies."""
    if isinstance(scale, numbers.Real):
        return float(scale)
    if hasattr(scale, "item") and math.prod(scale.shape) == 1:
        return (
            scale
            if dtype_name(scale.dtype) == "float32"
            else float(number_in(scale, "global_scale"))
        )
    if scale is None or hasattr(scale, "__dlpack__"):
        return scale
    raise TypeError(
        f"global_scale has type {type(scale).__name__}; it must be a number or an array"
    )


def not_quantised(name: str, value: object) -> TypeError:
    return TypeError(
        f"{name} has type {type(value).__name__}; it must be an MxTensor, from mx_quantize or "
        "MxTensor(data, scales, format)"
    )


def mx_quantize(
    x: Array,
    format: Format,
    *,
    axis: int = -1,
    block_size: int | None = None,
    scale_rule: ScaleRule = "floor",
    rounding: Rounding = "rint",
    scale_layout: ScaleLayout = "plain",
    global_scale: float | Array | None = None,
    out: MxTensor | None = None,
) -> MxTensor:
    """Cuts `x` into blocks along an axis, and gives each a scale and a small code per element.

    Args:
        x: float32, float16 or bfloat16, with any strides. FP4 needs an even last dimension.
        format: The element format, or "nvfp4" for E2M1 with E4M3 scales and a global scale.
            "mxfp4" means "e2m1", and "mxfp8" means "e4m3". Upper case works too.
        axis: The axis that blocks run along. The last block may be short.
        block_size: 16, or a multiple of 32 up to 1024. By default 32, and 16 for nvfp4.
        scale_rule: How a power-of-two scale follows from the block's largest magnitude. "floor" is
            OCP's, and under "rceil" nothing saturates. "mse" searches for the least squared error,
            and is the only one that nvfp4 takes beside its own.
        rounding: Of the elements: ties to even, ties away from zero, or toward minus infinity.
        scale_layout: "plain" has the shape of `x` with a scale for each block, "paired" is CANN's,
            and "swizzled" is cuBLAS's.
        global_scale: For nvfp4. By default, the largest finite magnitude in `x` over 2688, or
            under "mse" over 1536.
        out: An MxTensor of the same shape and format, to fill. It gets a new global scale.

    Returns:
        `out`, or a new MxTensor of uint8 arrays in the framework of `x`.
    """
    if out is not None and not isinstance(out, MxTensor):
        raise not_quantised("out", out)
    if global_scale is not None:
        global_scale = as_scale(global_scale)
    fields = kernels_for(x).mx_quantize(
        x, out, format, axis, block_size, scale_layout, scale_rule, rounding, global_scale
    )
    return assemble(fields, axis, scale_layout) if out is None else out


def mx_dequantize(q: MxTensor, dtype: Any = None, *, out: Array | None = None) -> Array:
    """Multiplies each element by its block's scale in float32, and rounds to `dtype`.

    A finite value that is too large for `dtype` becomes the largest that it holds.

    Args:
        q: What to decode. Its arrays may have any strides, but FP4's last must be 1.
        dtype: "float32", "float16" or "bfloat16", or a framework's dtype of that name. By default
            that of `out`, and otherwise float32. NumPy needs ml_dtypes for bfloat16.
        out: A contiguous array of shape `q.shape`, to fill.

    Returns:
        `out`, or a new array in the framework of `q.data`.
    """
    if not isinstance(q, MxTensor):
        raise not_quantised("q", q)
    return kernels_for(q.data).mx_dequantize(q, None if dtype is None else dtype_name(dtype), out)
