"""The operators as PyTorch custom ops, in `torch.ops.mxkit`.

Under torch.compile, torch.export or a dispatch mode, mxkit's functions import this module and
become these ops. Import it yourself to call an op directly, or to load a program that was exported.

The arguments are those of the functions, with a quantiser's spread out. An op always returns all of
its results, and one that does not apply has shape [0].
"""

import itertools
import math
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from mxkit import _along_axis, _native
from mxkit._formats import block_size_of, row_of
from mxkit._torch_gradients import (
    BROADCAST,
    STRAIGHT_THROUGH,
    SWIGLU,
    along_axis_derivative,
    norm_derivative,
)
from mxkit._torch_schemas import Slots, custom_op, define, slots_of


def _or_nothing(tensor: Tensor | None, like: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    return like.new_empty(0, dtype=dtype) if tensor is None else tensor


def _empty_mx(
    x: Tensor, format: str, axis: int, block_size: int | None, scale_layout: str, **_: Any
) -> tuple[Tensor, Tensor]:
    """The library's shape rules again, for sizes that are symbols. opcheck compares the two."""

    def count(size: int, step: int) -> int:
        return (size + step - 1) // step

    shape = list(x.shape)
    blocks = count(shape[axis], block_size_of(format, block_size))
    shape[axis] = count(blocks, 2) if scale_layout == "paired" else blocks
    if scale_layout == "paired":
        shape.append(2)
    elif scale_layout == "swizzled":
        del shape[axis]
        shape = [count(math.prod(shape), 128) * 128 * count(blocks, 4) * 4]
    last = x.shape[-1] // row_of(format).values_per_byte
    data = x.new_empty((*x.shape[:-1], last), dtype=torch.uint8)
    return data, data.new_empty(shape)


def _quantize(op: str, x: Tensor, **arguments: Any) -> tuple[Tensor, ...]:
    """(data, scales, global_scale)"""
    q = getattr(_native, op)(x=x, **arguments)
    return q.data, q.scales, _or_nothing(q.global_scale, x)


def _quantize_shapes(x: Tensor, format: str, **options: Any) -> tuple[Tensor, ...]:
    used = x.new_empty(() if row_of(format).has_global_scale else 0, dtype=torch.float32)
    return *_empty_mx(x, format, **options), used


def _dequantize(dtype: torch.dtype, **fields: Any) -> Tensor:
    q = SimpleNamespace(shape=None, **fields)  # the call checks it as it does an MxTensor
    return _native.mx_dequantize(data=q, dtype=str(dtype).removeprefix("torch."))


def _dequantize_shapes(data: Tensor, format: str, dtype: torch.dtype, **_: Any) -> Tensor:
    last = data.shape[-1] * row_of(format).values_per_byte
    return data.new_empty((*data.shape[:-1], last), dtype=dtype)


def _gptq_shapes(x: Tensor, format: str, **_: Any) -> tuple[Tensor, ...]:
    return _quantize_shapes(x, format, axis=-1, block_size=None, scale_layout="plain")


def _with_training_by_keyword(op: str) -> dict[str, Any]:
    slots = slots_of(op)
    names = "seed", "hadamard", "hadamard_signs", "square_tiles"
    return {"keyword_slots": {name: slots.pop(name) for name in names}, "slots": slots}


mx_gptq = define("mx_gptq", _gptq_shapes, partial(_quantize, "mx_gptq"), results=3)
mx_quantize = define(
    "mx_quantize",
    _quantize_shapes,
    partial(_quantize, "mx_quantize"),
    results=3,
    **_with_training_by_keyword("mx_quantize"),
)
mx_dequantize = define(
    "mx_dequantize",
    _dequantize_shapes,
    _dequantize,
    slots=slots_of("mx_dequantize") | {"format": ("str", ...)},  # uint8 does not tell it
)
mx_fake_quantize = define(
    "mx_fake_quantize",
    lambda x, **_: x.new_empty(x.shape),
    derivative=STRAIGHT_THROUGH,
    **_with_training_by_keyword("mx_fake_quantize"),
)


def _empty_down(x: Tensor, ends: Tensor | None, **options: Any) -> tuple[Tensor, Tensor]:
    data, scales = _empty_mx(x, axis=-2, **options)
    if ends is None:
        return data, scales
    unit = block_size_of(options["format"], options["block_size"]) * (scales.ndim - 1)
    return data, scales.new_empty((x.shape[0] // unit + ends.shape[0], *scales.shape[1:]))


def _dual(x: Tensor, square_tiles: bool, **arguments: Any) -> tuple[Tensor, ...]:
    """Those of mx_quantize, then column_data, unless the tiles are square, and column_scales."""
    q, data, scales = _native.mx_quantize_dual(
        x=x, column_data=None if square_tiles else ..., square_tiles=square_tiles, **arguments
    )
    return (
        q.data,
        q.scales,
        _or_nothing(q.global_scale, x),
        _or_nothing(data, x, torch.uint8),
        scales,
    )


def _dual_shapes(x: Tensor, square_tiles: bool, **options: Any) -> tuple[Tensor, ...]:
    data, scales = _empty_down(x, **options)
    return (
        *_quantize_shapes(x, axis=-1, **options),
        data.new_empty(0) if square_tiles else data,
        scales,
    )


def _groups_shapes(x: Tensor, **options: Any) -> tuple[Tensor, ...]:
    return *_empty_down(x, **options), _quantize_shapes(x, axis=0, **options)[2]


mx_quantize_dual = define("mx_quantize_dual", _dual_shapes, _dual, results=5, waits=True)
mx_quantize_groups = define(
    "mx_quantize_groups",
    _groups_shapes,
    partial(_quantize, "mx_quantize_groups"),
    results=3,
    waits=True,
)


def _without_defaults(op: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The library refuses an option that it would ignore."""
    own = _native.slots[op]
    return {k: v for k, v in arguments.items() if isinstance(v, Tensor) or v != own[k][1]}


def _operand(name: str, arguments: dict[str, Any]) -> Any:
    """Takes an operand of the product out of its arguments: an array, or what has scales."""
    if arguments[f"{name}_scales"] is None:
        return arguments.pop(name)
    keys = "scales", "global_scale", "format", "block_size", "axis", "scale_layout"
    fields = {key: arguments.pop(f"{name}_{key}") for key in keys}
    return SimpleNamespace(data=arguments.pop(name), shape=None, **fields)


def _matmul(dtype: torch.dtype | None, **arguments: Any) -> Tensor:
    operands = {name: _operand(name, arguments) for name in ("x", "w")}
    given = _without_defaults("mx_matmul", arguments)
    name = None if dtype is None else str(dtype).removeprefix("torch.")
    return _native.mx_matmul(**operands, **given, dtype=name)


def _matmul_shapes(
    x: Tensor, w: Tensor, x_scales: Tensor | None, rows: int | None, dtype: Any, **_: Any
) -> Tensor:
    usual = x.dtype if x_scales is None else torch.float32
    return x.new_empty((*x.shape[:-1], w.shape[-2] if rows is None else rows), dtype=dtype or usual)


mx_matmul = define("mx_matmul", _matmul_shapes, _matmul)


def _spread_result(out: Any) -> tuple[Tensor, Tensor]:
    """A fused op's result, and its scales."""
    is_plain = isinstance(out, Tensor)
    return (out, _or_nothing(None, out, torch.uint8)) if is_plain else (out.data, out.scales)


def _empty_result(
    y: Tensor, format: str | None, scale: float | None, fake_quantize: bool, **options: Any
) -> tuple[Tensor, Tensor]:
    if format is not None and scale is None and not fake_quantize:
        return _empty_mx(y, format, **options)
    codes = torch.int8 if str(format).lower() == "int8" else torch.uint8
    return _spread_result(y.new_empty(y.shape, dtype=y.dtype if scale is None else codes))


def _swiglu(**arguments: Any) -> tuple[Tensor, Tensor]:
    return _spread_result(_native.swiglu(**_without_defaults("swiglu", arguments))[0])


def _swiglu_shapes(x: Tensor, up: Any, split_axis: int, **options: Any) -> tuple[Tensor, Tensor]:
    shape = list(x.shape)
    shape[split_axis] //= 2 if up is None else 1
    return _empty_result(x.new_empty(shape), **options)


def _swiglu_grad(x: Tensor, up: Tensor | None, **arguments: Any) -> tuple[Tensor, Tensor]:
    wanted = None if up is None else ...
    x_grad, up_grad = _native.swiglu_grad(x=x, up=up, up_grad=wanted, **arguments)
    return x_grad, _or_nothing(up_grad, x, x.dtype)


swiglu = define("swiglu", _swiglu_shapes, _swiglu, results=2, derivative=SWIGLU)
swiglu_grad = define(
    "swiglu_grad",
    lambda x, up, **_: (x.new_empty(x.shape), x.new_empty(0 if up is None else x.shape)),
    _swiglu_grad,
    results=2,
)


def _define_norm(name: str, default_eps: float) -> Any:
    """Its results are (out, scales, residual, mean, inv_std). `format` gives codes: static ones
    with `scale`."""
    own, has_mean = slots_of(name), "mean" in _native.slots[name]

    def kernel(x: Tensor, stats: bool, **arguments: Any) -> tuple[Tensor, ...]:
        given = _without_defaults(name, arguments)
        wanted = ["residual_out"] * ("residual" in given) + ["inv_std"] * stats
        given |= dict.fromkeys(wanted + ["mean"] * (stats and has_mean), ...)
        out, h, *statistics = getattr(_native, name)(x=x, **given)
        mean, inv_std = statistics[:2] if has_mean else (None, statistics[0])
        rest = _or_nothing(h, x, x.dtype), _or_nothing(mean, x), _or_nothing(inv_std, x)
        return *_spread_result(out), *rest

    def fake(
        x: Tensor, residual: Tensor | None, begin_axis: int, stats: bool, **options: Any
    ) -> tuple[Tensor, ...]:
        out, scales = _empty_result(x, **options)
        mean, inv_std = (
            x.new_empty(x.shape[:begin_axis] if wanted else 0, dtype=torch.float32)
            for wanted in (stats and has_mean, stats)
        )
        return out, scales, x.new_empty(0 if residual is None else x.shape), mean, inv_std

    # These come by position, in the order of the Python function.
    tensors = "x", "weight", "norm_bias", "bias", "residual"
    numbers = "eps", "begin_axis", "residual_alpha", "weight_offset", "round_before_weight"
    slots = {key: own[key] for key in (*tensors, *numbers, "global_scale")}
    slots["eps"] = "float", default_eps
    keywords = {"stats": ("bool", False)} | {k: v for k, v in own.items() if k not in slots}
    return define(
        name,
        fake,
        kernel,
        results=5,
        slots=slots,
        keyword_slots=keywords,
        derivative=norm_derivative(has_mean),
    )


rms_norm = _define_norm("rms_norm", 1e-6)
layer_norm = _define_norm("layer_norm", 1e-5)


def _define_norm_grad(name: str) -> Any:
    """Its results are the gradients of x, residual, bias, weight and norm_bias. `wanted` has a flag
    for each but the first."""
    optional = "residual_grad", "bias_grad", "weight_grad", "norm_bias_grad"

    def kernel(h: Tensor, wanted: list[bool], **arguments: Any) -> tuple[Tensor, ...]:
        outputs = dict.fromkeys(itertools.compress(optional, wanted), ...)
        x_grad, residual_grad, *sums = getattr(_native, name)(h=h, **arguments, **outputs)
        return x_grad, _or_nothing(residual_grad, h, h.dtype), *(_or_nothing(s, h) for s in sums)

    def fake(h: Tensor, wanted: list[bool], begin_axis: int, **_: Any) -> tuple[Tensor, ...]:
        width = math.prod(h.shape[begin_axis:])
        sums = (h.new_empty(width if each else 0, dtype=torch.float32) for each in wanted[1:])
        return h.new_empty(h.shape), h.new_empty(h.shape if wanted[0] else 0), *sums

    return define(name, fake, kernel, results=5, keyword_slots={"wanted": ("bool[4]", ...)})


rms_norm_grad = _define_norm_grad("rms_norm_grad")
layer_norm_grad = _define_norm_grad("layer_norm_grad")


def _put_in_place(arr: Tensor, **arguments: Any) -> None:
    _native.put_along_axis(arr=arr, out=arr, **arguments)


def _take_shapes(arr: Tensor, indices: Tensor, axis: int, broadcast: bool, **_: Any) -> Tensor:
    if not broadcast:
        return arr.new_empty(indices.shape)
    lines = list(arr.shape)
    lines[axis] = 1
    return arr.new_empty(torch.broadcast_shapes(lines, indices.shape))


put_along_axis = define(
    "put_along_axis",
    lambda arr, **_: arr.new_empty(arr.shape),
    derivative=along_axis_derivative("put_along_axis"),
    waits=True,
)
put_along_axis_ = define(
    "put_along_axis_",
    None,
    _put_in_place,
    results=0,
    slots=slots_of("put_along_axis"),
    mutates="arr",
    waits=True,
)
take_along_axis = define(
    "take_along_axis",
    _take_shapes,
    derivative=along_axis_derivative("take_along_axis"),
    waits=True,
)
broadcast_grad = define("broadcast_grad", lambda x, **_: x.new_empty(x.shape))


# Any put or take by name, for mxkit.compat, and the backward pass of those and of ours.

_ALONG_AXIS_SLOTS: Slots = {
    "arr": ("input", ...),
    "indices": ("input", ...),
    "op": ("str", ...),
    "axis": ("int", ...),
    "values": ("input", None),
    "reduce": ("str", None),
    **dict.fromkeys(("include_self", "broadcast", "propagate_nan"), ("bool", None)),
    "is_value": ("bool", False),
}


def _by_name(arr: Tensor, indices: Tensor, values: Tensor | None, **call: Any) -> Tensor:
    return _along_axis.forward(_along_axis.Call(**call), arr, indices, values)


def _by_name_shapes(arr: Tensor, values: Tensor | None, **arguments: Any) -> Tensor:
    return _take_shapes(arr, **arguments) if values is None else arr.new_empty(arr.shape)


def _by_name_grad(
    arr: Tensor, indices: Tensor, values: Tensor | None, out_grad: Tensor, wanted: Any, **call: Any
) -> tuple[Tensor, ...]:
    found = _along_axis.backward(_along_axis.Call(**call), arr, indices, values, out_grad, wanted)
    return tuple(_or_nothing(each, arr, arr.dtype) for each in found)


def _by_name_grad_shapes(arr: Tensor, values: Any, wanted: Any, **_: Any) -> tuple[Tensor, ...]:
    return arr.new_empty(arr.shape if wanted[0] else 0), arr.new_empty(
        values.shape if wanted[1] else 0
    )


along_axis = define(
    "along_axis",
    _by_name_shapes,
    _by_name,
    slots=_ALONG_AXIS_SLOTS,
    derivative=along_axis_derivative(),
    waits=True,
)
along_axis_grad = define(
    "along_axis_grad",
    _by_name_grad_shapes,
    _by_name_grad,
    results=2,
    slots={"out_grad": ("input", ...)} | _ALONG_AXIS_SLOTS,
    keyword_slots={"wanted": ("bool[2]", ...)},
    waits=True,
)


# The rest are not the library's own ops on one tensor, so their schemas come from their signatures.


def _broadcast_copy(x: Tensor, shape: list[int]) -> Tensor:
    return _native.broadcast_copy(x, "x", tuple(shape))


broadcast_copy = custom_op("broadcast_copy", _broadcast_copy, BROADCAST)
broadcast_copy.register_fake(lambda x, shape: x.new_empty(shape))


def _dynamic_mx_quant(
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


dynamic_mx_quant = custom_op("dynamic_mx_quant", _dynamic_mx_quant)


@dynamic_mx_quant.register_fake
def _dynamic_mx_quant_shapes(
    x: Tensor,
    axis: int = -1,
    round_mode: str = "",
    dst_type: int = 40,
    blocksize: int = 32,
    *_: Any,
) -> tuple[Tensor, Tensor]:
    return _empty_mx(x, "e2m1" if dst_type in (40, 41) else "e4m3", axis, blocksize, "paired")
