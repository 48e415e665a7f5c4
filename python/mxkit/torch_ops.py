"""The operators as PyTorch custom ops, in `torch.ops.mxkit`. They refuse gradients.

Under torch.compile, torch.export or a dispatch mode, mxkit's functions import this module and
become these ops. Import it yourself to call an op directly, or to load a program that was exported.

The arguments are those of the functions, with a quantiser's spread out. An op always returns all of
its results, and one that does not apply has shape [0].
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mxkit import _native
from mxkit._guards import refuse_torch_gradients
from mxkit._mx import MxTensor

_Norm = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]
_library = torch.library.Library("mxkit", "IMPL")


def _refuse_gradients(op: Any) -> None:
    """Left to itself, a custom op drops a tangent, and any gradient that would pass through its
    integer results. These kernels come before the one that it has for all devices."""
    names = [argument.name for argument in op._schema.arguments]

    def autograd_kernel(keys: Any, *arguments: Any, **keywords: Any) -> Any:
        for name, argument in zip(names, arguments, strict=False):
            if isinstance(argument, Tensor):
                refuse_torch_gradients(torch, argument, name)
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keys & torch._C._after_autograd_keyset, *arguments, **keywords)

    for key in "AutogradCPU", "AutogradCUDA", "AutogradMeta":
        _library.impl(op, autograd_kernel, key, with_keyset=True)


def _op(name: str, mutates: tuple[str, ...] = ()) -> Any:
    def define(function: Callable[..., Any]) -> Any:
        op = torch.library.custom_op(
            f"mxkit::{name}", function, mutates_args=mutates, device_types=("cpu", "cuda")
        )
        _refuse_gradients(getattr(torch.ops.mxkit, name).default)
        return op

    return define


def _or_nothing(tensor: Tensor | None, like: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    return like.new_empty(0, dtype=dtype) if tensor is None else tensor


def format_name(format: str) -> str:
    """The name that an MxTensor has, for any that a call takes."""
    return {"mxfp4": "e2m1", "mxfp8": "e4m3"}.get(format.lower(), format.lower())


def default_block_size(format: str, block_size: int | None) -> int:
    return (16 if format_name(format) == "nvfp4" else 32) if block_size is None else block_size


def values_per_byte(format: str) -> int:
    return 2 if format_name(format) in ("e2m1", "e1m2", "nvfp4") else 1


def _empty_mx(
    x: Tensor, format: str, axis: int, block_size: int | None, layout: str
) -> tuple[Tensor, Tensor]:
    """The library's shape rules again, for sizes that are symbols. opcheck compares the two."""

    def count(size: int, step: int) -> int:
        return (size + step - 1) // step

    shape = list(x.shape)
    blocks = count(shape[axis], default_block_size(format, block_size))
    shape[axis] = count(blocks, 2) if layout == "paired" else blocks
    if layout == "paired":
        shape.append(2)
    elif layout == "swizzled":
        del shape[axis]
        shape = [count(math.prod(shape), 128) * 128 * count(blocks, 4) * 4]
    data = x.new_empty((*x.shape[:-1], x.shape[-1] // values_per_byte(format)), dtype=torch.uint8)
    return data, data.new_empty(shape)


@_op("mx_quantize")
def mx_quantize(
    x: Tensor,
    format: str,
    axis: int = -1,
    block_size: int | None = None,
    scale_layout: str = "plain",
    scale_rule: str = "floor",
    rounding: str = "rint",
    global_scale: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """(data, scales, global_scale)"""
    data, scales, used, *_ = _native.mx_quantize(
        x, None, format, axis, block_size, scale_layout, scale_rule, rounding, global_scale
    )
    return data, scales, _or_nothing(used, x)


@mx_quantize.register_fake
def _fake_mx_quantize(
    x: Tensor,
    format: str,
    axis: int = -1,
    block_size: int | None = None,
    scale_layout: str = "plain",
    *_: Any,
) -> tuple[Tensor, ...]:
    used = x.new_empty(() if format_name(format) == "nvfp4" else 0, dtype=torch.float32)
    return *_empty_mx(x, format, axis, block_size, scale_layout), used


@_op("mx_dequantize")
def mx_dequantize(
    data: Tensor,
    scales: Tensor,
    format: str,
    dtype: torch.dtype = torch.float32,
    axis: int = -1,
    block_size: int | None = None,
    scale_layout: str = "plain",
    global_scale: Tensor | None = None,
) -> Tensor:
    q: Any = MxTensor.__new__(MxTensor)  # the call checks it
    q.data, q.scales, q.format, q.shape, q.global_scale = data, scales, format, None, global_scale
    q.axis, q.block_size, q.scale_layout = axis, block_size, scale_layout
    return _native.mx_dequantize(q, str(dtype).removeprefix("torch."), None)


@mx_dequantize.register_fake
def _fake_mx_dequantize(
    data: Tensor, scales: Tensor, format: str, dtype: torch.dtype = torch.float32, *_: Any
) -> Tensor:
    return data.new_empty((*data.shape[:-1], data.shape[-1] * values_per_byte(format)), dtype=dtype)


@_op("dynamic_mx_quant")
def dynamic_mx_quant(
    x: Tensor,
    axis: int = -1,
    round_mode: str = "rint",
    dst_type: int = 40,
    blocksize: int = 32,
    scale_alg: int = 0,
    dst_type_max: float = 0.0,
    max_low_bound: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """CANN's (y, mxscale)"""
    attributes = dict(locals())
    inputs, outputs = {"x": attributes.pop("x")}, {"y": None, "mxscale": None}
    y, mxscale = _native.call("cann.DynamicMxQuant", inputs, attributes, outputs, True)
    return y, mxscale


@dynamic_mx_quant.register_fake
def _fake_dynamic_mx_quant(
    x: Tensor,
    axis: int = -1,
    round_mode: str = "",
    dst_type: int = 40,
    blocksize: int = 32,
    *_: Any,
) -> tuple[Tensor, Tensor]:
    return _empty_mx(x, "e2m1" if dst_type in (40, 41) else "e4m3", axis, blocksize, "paired")


def _refuse_given(reason: str, **given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            raise ValueError(f"{name} is given, but {reason}")


def _define_norm(name: str, centres: bool, default_eps: float) -> Any:
    def norm(
        x: Tensor,
        weight: Tensor | None = None,
        norm_bias: Tensor | None = None,
        bias: Tensor | None = None,
        residual: Tensor | None = None,
        eps: float = default_eps,
        begin_axis: int = -1,
        residual_alpha: float = 1.0,
        weight_offset: float = 0.0,
        round_before_weight: bool = False,
        global_scale: Tensor | None = None,
        *,
        stats: bool = False,
        format: str | None = None,
        rounding: str = "rint",
        block_size: int | None = None,
        scale_layout: str = "plain",
        scale_rule: str = "floor",
        scale: float | None = None,
        min: float | None = None,
        max: float | None = None,
    ) -> _Norm:
        """(out, scales, residual, mean, inv_std). `format` gives codes: static with `scale`."""
        if format is None:
            _refuse_given("format is not", scale=scale is not None, rounding=rounding != "rint")
        if scale is None:
            _refuse_given("scale is not", min=min is not None, max=max is not None)
        if format is None or scale is not None:
            _refuse_given(
                "format is not" if format is None else "scale makes the codes static",
                global_scale=global_scale is not None,
                block_size=block_size is not None,
                scale_layout=scale_layout != "plain",
                scale_rule=scale_rule != "floor",
            )
        quant: tuple[Any, ...] | None = None
        if scale is not None:
            quant = format, scale, rounding, min, max
        elif format is not None:
            quant = format, -1, block_size, scale_layout, scale_rule, rounding, global_scale
        terms = x, weight, norm_bias, bias, residual
        options = eps, begin_axis, residual_alpha, weight_offset, round_before_weight
        out, h, mean, inv_std = _native.norm(centres, *terms, *options, quant, stats, None, None)
        out, scales = out[:2] if isinstance(out, tuple) else (out, None)
        rest = _or_nothing(h, x, x.dtype), _or_nothing(mean, x), _or_nothing(inv_std, x)
        return out, _or_nothing(scales, x, torch.uint8), *rest

    def fake(
        x: Tensor,
        weight: Tensor | None = None,
        norm_bias: Tensor | None = None,
        bias: Tensor | None = None,
        residual: Tensor | None = None,
        eps: float = 0,
        begin_axis: int = -1,
        *_: Any,
        stats: bool = False,
        format: str | None = None,
        block_size: int | None = None,
        scale_layout: str = "plain",
        scale: float | None = None,
        **__: Any,
    ) -> _Norm:
        out, scales = x.new_empty(x.shape), x.new_empty(0, dtype=torch.uint8)
        if scale is not None:
            out = x.new_empty(x.shape, dtype=torch.int8 if format == "int8" else torch.uint8)
        elif format is not None:
            out, scales = _empty_mx(x, format, -1, block_size, scale_layout)
        mean, inv_std = (
            x.new_empty(x.shape[:begin_axis] if wanted else 0, dtype=torch.float32)
            for wanted in (stats and centres, stats)
        )
        return out, scales, x.new_empty(0 if residual is None else x.shape), mean, inv_std

    op = _op(name)(norm)
    op.register_fake(fake)
    return op


rms_norm = _define_norm("rms_norm", False, 1e-6)
layer_norm = _define_norm("layer_norm", True, 1e-5)


@_op("put_along_axis")
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Tensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    propagate_nan: bool = True,
    ordered: bool = True,
) -> Tensor:
    options = axis, reduce, include_self, broadcast, propagate_nan, ordered
    return _native.put_along_axis(arr, indices, values, *options, None)


@put_along_axis.register_fake
def _fake_put_along_axis(arr: Tensor, *_: Any) -> Tensor:
    return arr.new_empty(arr.shape)


@_op("put_along_axis_", mutates=("arr",))
def put_along_axis_(
    arr: Tensor,
    indices: Tensor,
    values: Tensor,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
    propagate_nan: bool = True,
    ordered: bool = True,
) -> None:
    options = axis, reduce, include_self, broadcast, propagate_nan, ordered
    _native.put_along_axis(arr, indices, values, *options, arr)


@_op("take_along_axis")
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    return _native.take_along_axis(arr, indices, axis, broadcast, None)


@take_along_axis.register_fake
def _fake_take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True
) -> Tensor:
    lines = list(arr.shape)
    lines[axis] = 1
    return arr.new_empty(
        torch.broadcast_shapes(lines, indices.shape) if broadcast else indices.shape
    )


@_op("broadcast_copy")
def broadcast_copy(x: Tensor, shape: list[int]) -> Tensor:
    return _native.broadcast_copy(x, "x", tuple(shape))


@broadcast_copy.register_fake
def _fake_broadcast_copy(x: Tensor, shape: list[int]) -> Tensor:
    return x.new_empty(shape)
