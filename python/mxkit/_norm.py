"""RMSNorm and LayerNorm, fused with the additions before them and the quantiser after them."""

from typing import NamedTuple

from mxkit._frameworks import Array
from mxkit._mx_tensor import MxTensor
from mxkit._quantizers import Mx, Static, quant_arguments
from mxkit._tracing import kernels_for


class NormResult(NamedTuple):
    """What a norm returns, in the framework of `x`.

    Attributes:
        out: The result: an array, or an MxTensor under `Mx`.
        residual: The sum that was normalised, if `residual` or `residual_out` was given.
        mean: LayerNorm's, with `stats`: float32, of shape `x.shape[:begin_axis]`.
        inv_std: Either norm's, likewise: 1 / sqrt(variance + eps).
    """

    out: Array
    residual: Array | None
    mean: Array | None
    inv_std: Array | None


def rms_norm(
    x: Array,
    weight: Array | None = None,
    norm_bias: Array | None = None,
    *,
    eps: float = 1e-6,
    begin_axis: int = -1,
    bias: Array | None = None,
    residual: Array | None = None,
    residual_alpha: float = 1.0,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    round_sum: bool = True,
    quant: Mx | Static | None = None,
    stats: bool = False,
    out: Array | MxTensor | None = None,
    residual_out: Array | None = None,
) -> NormResult:
    """Adds, normalises each row by its root mean square, and quantises, in one pass over memory.

        h = x + residual_alpha * residual + bias    (in float32, then rounded to the dtype of x)
        y = h / sqrt(mean(h * h) + eps) * (weight + weight_offset) + norm_bias

    Autograd passes through it, unless it gives codes or has an output given.

    Args:
        x: float32, float16 or bfloat16. Every input may have any strides.
        weight: With the dtype of `x` or float32, and the shape of a row or flat. So are
            `norm_bias` and `bias`.
        norm_bias: Added last.
        eps: 0 or more.
        begin_axis: A row is the dimensions from this one on.
        bias: Added before the norm, with or without a residual.
        residual: With the dtype and shape of `x`.
        residual_alpha: Multiplies `residual`.
        weight_offset: Added to `weight` in float32, and needs one. Gemma's is 1.
        round_before_weight: Round to the dtype of `x` before the weight too, as Llama does.
        round_sum: If false, the norm reads `h` before it is rounded, as CANN's does. CPU only.
        quant: `Mx(...)` or `Static(...)`. By default the result has the dtype of `x`.
        stats: Whether to return `inv_std`, and for LayerNorm `mean`.
        out: Where the result goes. It may be `x` itself, unless it is quantised.
        residual_out: Where `h` goes. It may be `residual` itself.
    """
    y, h, inv_std = kernels_for(x).rms_norm(
        None if quant is None else quant_arguments(quant, out),
        x=x,
        out=out,
        bias=bias,
        residual=residual,
        residual_out=... if residual_out is None and residual is not None else residual_out,
        weight=weight,
        norm_bias=norm_bias,
        inv_std=... if stats else None,
        eps=eps,
        begin_axis=begin_axis,
        residual_alpha=residual_alpha,
        weight_offset=weight_offset,
        round_before_weight=round_before_weight,
        round_sum=round_sum,
    )
    return tuple.__new__(NormResult, (y, h, None, inv_std))


def layer_norm(
    x: Array,
    weight: Array | None = None,
    norm_bias: Array | None = None,
    *,
    eps: float = 1e-5,
    begin_axis: int = -1,
    bias: Array | None = None,
    residual: Array | None = None,
    residual_alpha: float = 1.0,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    round_sum: bool = True,
    quant: Mx | Static | None = None,
    stats: bool = False,
    out: Array | MxTensor | None = None,
    residual_out: Array | None = None,
) -> NormResult:
    """`rms_norm`, with the same arguments, but about each row's mean.

    y = (h - mean(h)) / sqrt(var(h) + eps) * (weight + weight_offset) + norm_bias
    """
    y, h, mean, inv_std, _ = kernels_for(x).layer_norm(
        None if quant is None else quant_arguments(quant, out),
        x=x,
        out=out,
        bias=bias,
        residual=residual,
        residual_out=... if residual_out is None and residual is not None else residual_out,
        weight=weight,
        norm_bias=norm_bias,
        mean=... if stats else None,
        inv_std=... if stats else None,
        eps=eps,
        begin_axis=begin_axis,
        residual_alpha=residual_alpha,
        weight_offset=weight_offset,
        round_before_weight=round_before_weight,
        round_sum=round_sum,
    )
    return tuple.__new__(NormResult, (y, h, mean, inv_std))
