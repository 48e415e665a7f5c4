"""Stands in for mxkit._native while PyTorch traces: the same calls, made of custom ops."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mxkit import torch_ops
from mxkit._guards import refuse_torch_gradients
from mxkit._mx import MxTensor
from mxkit._numbers import check_number

_ops = torch.ops.mxkit
_NORM_NUMBERS = "eps", "begin_axis", "residual_alpha", "weight_offset"
_CODE_DTYPES = {
    "int8": torch.int8,
    "e5m2": torch.float8_e5m2,
    "e8m0": torch.float8_e8m0fnu,
    **dict.fromkeys(("e4m3", "float8_e4m3fn"), torch.float8_e4m3fn),
    **dict.fromkeys(("e2m1", "nvfp4"), torch.float4_e2m1fn_x2),
}


def check_array(array: Tensor, name: str) -> None:
    refuse_torch_gradients(torch, array, name)


def _into(out: Tensor | None, result: Tensor, codes: str | None = None) -> Tensor:
    """The ops are functional, so `out` costs a copy. Bytes of `codes` may go to that dtype too."""
    if out is None:
        return result
    check_array(out, "out")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}; it must be {result.shape}")
    if out.dtype not in (result.dtype, _CODE_DTYPES.get(codes or "")):
        raise TypeError(f"out has dtype {out.dtype}; it must be {result.dtype}")
    return out.copy_(result.view(out.dtype))


def _as_tensor(scale: Any) -> Any:
    return torch.scalar_tensor(scale, dtype=torch.float32) if isinstance(scale, float) else scale


def _mx_fields(
    x: Tensor, out: MxTensor | None, arrays: Sequence[Any], format: str, *layout: Any
) -> Any:
    """What the extension returns for an MxTensor, given its axis, block size and scale layout."""
    data, scales, used = arrays
    format = torch_ops.format_name(format)
    block_size = torch_ops.default_block_size(format, layout[1])
    used = used if format == "nvfp4" else None
    if out is None:
        return data, scales, used, format, tuple(x.shape), block_size
    theirs = out.format, out.axis % x.ndim, out.block_size, out.scale_layout
    if theirs != (format, layout[0] % x.ndim, block_size, layout[2]):
        raise ValueError("out must have the same format, axis, block_size and scale_layout")
    _into(out.data, data, format)
    _into(out.scales, scales, "e4m3" if format == "nvfp4" else "e8m0")
    out.global_scale = used
    return out


def mx_describe(q: MxTensor) -> tuple[str, tuple[int, ...], int]:
    format = torch_ops.format_name(q.format)
    if format == "nvfp4" and q.global_scale is None:
        raise ValueError("global_scale is missing; nvfp4 needs one, so pass 1 if there is none")
    last = q.data.shape[-1] * torch_ops.values_per_byte(q.format)
    shape = (*q.data.shape[:-1], last) if q.shape is None else tuple(q.shape)
    return format, shape, torch_ops.default_block_size(q.format, q.block_size)


def mx_quantize(x: Tensor, out: MxTensor | None, *options: Any) -> Any:
    arrays = _ops.mx_quantize(x, *options[:-1], _as_tensor(options[-1]))
    return _mx_fields(x, out, arrays, *options[:4])


def mx_dequantize(q: MxTensor, dtype: str | None, out: Tensor | None) -> Tensor:
    names = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
    usual = torch.float32 if out is None else out.dtype
    wanted = usual if dtype is None else getattr(torch, names.get(dtype, dtype))
    data = q.data.reshape(*q.shape[:-1], q.shape[-1] // torch_ops.values_per_byte(q.format))
    layout = q.axis, q.block_size, q.scale_layout, _as_tensor(q.global_scale)
    return _into(out, _ops.mx_dequantize(data, q.scales, q.format, wanted, *layout))


def norm(centres: bool, x: Tensor, *arguments: Any) -> tuple[Any, Any, Any, Any]:
    *terms, quant, stats, out, residual_out = arguments
    options, used = {}, None
    for name, number in zip(_NORM_NUMBERS, terms[4:8], strict=True):
        if isinstance(number, Tensor):  # the op would take the number out of it
            check_array(number, name)
    is_mx = quant is not None and len(quant) > 5
    if is_mx:
        format, axis, block_size, layout, rule, rounding, used = quant
        if axis not in (-1, x.ndim - 1):
            raise ValueError(f"axis is {axis}; a norm quantises along the last axis")
        options = {"format": format, "block_size": block_size, "scale_layout": layout}
        options, used = options | {"scale_rule": rule, "rounding": rounding}, _as_tensor(used)
    elif quant is not None:
        options = dict(zip(("format", "scale", "rounding", "min", "max"), quant, strict=True))
    has_sum = terms[3] is not None
    if residual_out is not None and not has_sum:
        # The op gives a sum only beside a residual, and this one changes nothing.
        terms[3], terms[6], has_sum = torch.full_like(x, -0.0), 1.0, True

    op = _ops.layer_norm if centres else _ops.rms_norm
    y, scales, h, mean, inv_std = op(x, *terms, used, stats=bool(stats), **options)
    if is_mx:
        y = _mx_fields(
            x, out, (y, scales, used if used is None else used.reshape(()).clone()), *quant[:4]
        )
    else:
        y = _into(out, y, options.get("format"))
    h = _into(residual_out, h) if has_sum else None
    return y, h, mean if stats and centres else None, inv_std if stats else None


def put_along_axis(arr: Tensor, indices: Tensor, values: Any, *arguments: Any) -> Tensor:
    *options, out = arguments
    if not isinstance(values, Tensor):
        check_number(values, str(arr.dtype).removeprefix("torch."), options[1])
        values = torch.scalar_tensor(values, dtype=arr.dtype)
    if out is not arr:
        return _into(out, _ops.put_along_axis(arr, indices, values, *options))
    _ops.put_along_axis_(arr, indices, values, *options)
    return arr


def take_along_axis(
    arr: Tensor, indices: Tensor, axis: int, broadcast: bool, out: Tensor | None
) -> Tensor:
    return _into(out, _ops.take_along_axis(arr, indices, axis, broadcast))


def broadcast_tensors(tensors: Sequence[Tensor], copy: bool) -> list[Tensor]:
    shape = torch.broadcast_shapes(*(each.shape for each in tensors))
    return [_ops.broadcast_copy(each, shape) if copy else each.expand(shape) for each in tensors]


def call(op: str, inputs: dict[str, Tensor], attributes: dict[str, Any], *_: Any) -> Any:
    """Of the calls by name, only CANN's is traced."""
    return _ops.dynamic_mx_quant(**inputs, **attributes)
