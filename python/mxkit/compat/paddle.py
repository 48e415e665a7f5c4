"""Paddle 3.3's functions, as in a dynamic graph. The norms give its GPU's results.

Where Paddle returns a tensor that holds no data, these return None.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from mxkit import _native
from mxkit._frameworks import Array
from mxkit._indexing import Reduce
from mxkit._views import is_scalar, scalar_like
from mxkit.compat._call import call_along_axis

__all__ = [
    "broadcast_tensors",
    "fused_layer_norm",
    "fused_rms_norm",
    "put_along_axis",
    "put_along_axis_",
    "take_along_axis",
]


def _norm(op: str, outputs: Sequence[str], arguments: dict[str, Any]) -> tuple[Any, ...]:
    inputs = {}
    for name in "x", "norm_weight", "norm_bias", "bias", "residual":  # to_static trips on a closure
        inputs[name] = arguments.pop(name)
    if inputs["bias"] is not None and inputs["residual"] is None:
        warnings.warn("bias is ignored without a residual, as it is in Paddle", stacklevel=3)
    return _native.call(op, inputs, arguments, dict.fromkeys(outputs), False)


def fused_rms_norm(
    x: Array,
    norm_weight: Array,
    norm_bias: Array | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Array | None = None,
    residual: Array | None = None,
    quant_scale: float = -1,
    quant_round_type: float = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Array, Array | None]:
    """paddle.incubate.nn.functional.fused_rms_norm: (out, residual_out).

    It normalises (x + residual) + bias, with each sum rounded to the dtype of `x`. A positive
    `quant_scale` is 1 / absmax, and makes `out` int8 if `quant_max_bound` is 127, or float8_e4m3fn
    if that is 448. int8's ties go to even under `quant_round_type` 0, and away from zero under 1.
    """
    return _norm("paddle.fused_rms_norm_quant", ("out", "residual_out"), dict(locals()))


def fused_layer_norm(
    x: Array,
    norm_weight: Array | None,
    norm_bias: Array | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Array | None = None,
    residual: Array | None = None,
    quant_scale: float = -1,
    quant_round_type: float = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Array, Array | None, Array | None, Array | None]:
    """paddle.incubate.nn.functional.fused_layer_norm: (out, residual_out, mean, variance).

    It normalises (x + bias) + residual_alpha * residual, and quantises as `fused_rms_norm` does.
    With a residual, and neither `norm_weight` nor `norm_bias`, `out` is that sum and the rest are
    None. `variance` is always the variance.
    """
    arguments, outputs = dict(locals()), ("out", "residual_out", "mean", "variance")
    return _norm("paddle.fused_bias_residual_layernorm", outputs, arguments)


def _put(arr: Array, indices: Array, values: Array, out: Array, **attributes: Any) -> Array:
    if is_scalar(values) or isinstance(values, (list, tuple)):
        values = scalar_like(arr, values)
    return call_along_axis(
        "paddle.put_along_axis",
        {"arr": arr, "values": values},
        {"indices": indices},
        attributes,
        {"out": out},
        reduces=attributes["reduce"] != "assign",
    )


def put_along_axis(
    arr: Array,
    indices: Array,
    values: Array | float,
    axis: int,
    reduce: Reduce = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Array:
    """paddle.put_along_axis.

    Unlike `mxkit.put_along_axis`, it does not broadcast `indices` that are longer than `arr` along
    the axis, and "amin" and "amax" drop an update that is NaN.
    """
    return _put(out=None, **locals())


def put_along_axis_(
    arr: Array,
    indices: Array,
    values: Array | float,
    axis: int,
    reduce: Reduce = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Array:
    """paddle.put_along_axis_, which writes into `arr` and returns it. An error writes nothing."""
    return _put(out=arr, **locals())


def _with_torch_keywords(function: Callable[..., Array]) -> Callable[..., Array]:
    """Paddle also takes `input` for `arr`, and `dim` for `axis`."""

    @functools.wraps(function)
    def renamed(*args: Any, **keywords: Any) -> Array:
        for alias, name in ("input", "arr"), ("dim", "axis"):
            if alias in keywords and name not in keywords:
                keywords[name] = keywords.pop(alias)
        return function(*args, **keywords)

    return renamed


@_with_torch_keywords
def take_along_axis(
    arr: Array, indices: Array, axis: int, broadcast: bool = True, *, out: Array | None = None
) -> Array:
    """paddle.take_along_axis."""
    attributes = {"axis": axis, "broadcast": broadcast}
    return call_along_axis(
        "paddle.take_along_axis", {"arr": arr}, {"indices": indices}, attributes, {"out": out}
    )


def broadcast_tensors(input: Sequence[Array], name: str | None = None) -> list[Array]:
    """paddle.broadcast_tensors: dense copies of tensors that have one dtype. `name` is not used."""
    if not isinstance(input, (list, tuple)):
        raise TypeError(f"input has type {type(input).__name__}; it must be a list of arrays")
    return _native.call_on_list("paddle.broadcast_tensors", tuple(input))
