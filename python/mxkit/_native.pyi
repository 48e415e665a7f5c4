from collections.abc import Sequence
from typing import Any

from mxkit._mx import MxTensor

__version__: str

def set_num_threads(n: int | None) -> None: ...
def get_num_threads() -> int: ...
def mx_describe(q: MxTensor, /) -> tuple[tuple[int, ...], int]: ...
def mx_quantize(
    x: Any,
    out: MxTensor | None,
    format: str,
    axis: int,
    block_size: int | None,
    scale_layout: str,
    scale_rule: str,
    rounding: str,
    global_scale: Any,
    /,
) -> Sequence[Any]: ...
def mx_dequantize(q: MxTensor, dtype: str | None, out: Any, /) -> Any: ...
def norm(
    centres: bool,
    x: Any,
    weight: Any,
    norm_bias: Any,
    bias: Any,
    residual: Any,
    eps: float,
    begin_axis: int,
    residual_alpha: float,
    weight_offset: float,
    round_before_weight: bool,
    quant: tuple[Any, ...] | None,
    stats: bool,
    out: Any,
    residual_out: Any,
    /,
) -> tuple[Any, Any, Any, Any]: ...
