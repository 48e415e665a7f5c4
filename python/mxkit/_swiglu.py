"""SwiGLU, fused with the quantiser after it."""

from typing import Literal

from mxkit._frameworks import Array
from mxkit._mx_tensor import MxTensor
from mxkit._quantizers import Mx, Static, quant_arguments
from mxkit._tracing import kernels_for


def swiglu(
    x: Array,
    *,
    up: Array | None = None,
    activation: Literal["silu", "gelu", "gelu_tanh"] = "silu",
    alpha: float = 1.0,
    limit: float | None = None,
    bias: float = 0.0,
    split_axis: int = -1,
    interleaved: bool = False,
    gate_first: bool = True,
    quant: Mx | Static | None = None,
    out: Array | MxTensor | None = None,
) -> Array:
    """Gates one half of `x` by the other, and quantises, in one pass over memory.

        y = activation(min(gate, limit)) * (clamp(up, -limit, limit) + bias)

    gpt-oss has `interleaved=True, alpha=1.702, limit=7, bias=1`. Autograd passes through it, unless
    it gives codes or has `out`.

    Args:
        x: float32, float16 or bfloat16, with any strides.
        up: With the dtype and shape of `x`, which is then the gate, and is not split.
        activation: SiLU, GELU, or GELU's approximation by tanh.
        alpha: SiLU is `a * sigmoid(alpha * a)`. From 1/256 to 256.
        limit: Positive. By default there is none.
        bias: Added to `up`.
        split_axis: The result has half the size of `x` along it.
        interleaved: Whether the two take turns along that axis, and are not its halves.
        gate_first: Whether the gate is the first of the two.
        quant: `Mx(...)`, along either of the last two axes, or `Static(...)`. Either takes the
            result once that is rounded to the dtype of `x`.
        out: Where the result goes. It must be contiguous.

    Returns:
        An array in the framework of `x`, or an MxTensor under `Mx`.
    """
    return kernels_for(x).swiglu(
        None if quant is None else quant_arguments(quant, out),
        x=x,
        up=up,
        out=out,
        activation=activation,
        alpha=alpha,
        limit=limit,
        bias=bias,
        split_axis=split_axis,
        interleaved=interleaved,
        gate_first=gate_first,
    )[0]
