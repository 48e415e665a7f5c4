"""CANN's DynamicMxQuant."""

from typing import Literal

from mxkit._frameworks import Array
from mxkit._tracing import kernels_for

__all__ = ["dynamic_mx_quant"]


def dynamic_mx_quant(
    x: Array,
    *,
    axis: int = -1,
    round_mode: Literal["rint", "round", "floor"] = "rint",
    dst_type: int = 40,
    blocksize: int = 32,
    scale_alg: int = 0,
    dst_type_max: float = 0.0,
    max_low_bound: float = 0.0,
) -> tuple[Array, Array]:
    """The bytes of aclnnDynamicMxQuantV3, within its limits.

    Args:
        x: float16, bfloat16 or float32, of rank 1 to 7. float32 needs blocks of 32, and at least
            that many elements along the axis.
        axis: The axis that blocks run along.
        round_mode: FP8 takes only "rint".
        dst_type: An aclDataType: 35 is E5M2, 36 E4M3, 40 E2M1 and 41 E1M2.
        blocksize: A multiple of 32 up to 1024. Algorithm 2 needs 32, and algorithm 3 needs 16.
        scale_alg: 0 is OCP's. FP8 also has 1, which rounds up. E2M1 also has 2, and 3 for NVFP4.
        dst_type_max: 0, or from 6 to 12. Only algorithm 2 uses it.
        max_low_bound: The least peak of a block, under algorithms 1 and 3.

    Returns:
        y and mxscale, as uint8. FP4 halves the last dimension of y.
    """
    attributes = {
        "axis": axis,
        "round_mode": round_mode,
        "dst_type": dst_type,
        "blocksize": blocksize,
        "scale_alg": scale_alg,
        "dst_type_max": dst_type_max,
        "max_low_bound": max_low_bound,
    }
    outputs = {"y": None, "mxscale": None}
    y, mxscale = kernels_for(x).call("cann.DynamicMxQuant", {"x": x}, attributes, outputs, True)
    return y, mxscale
