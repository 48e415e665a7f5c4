from collections.abc import Sequence
from os import PathLike
from typing import Any

from mxkit._mx import MxTensor

__version__: str
whole_byte_dtypes: list[str]

def set_num_threads(n: int | None) -> None: ...
def get_num_threads() -> int: ...
def load_plugin(path: str | bytes | PathLike[str]) -> None: ...
def mx_describe(q: MxTensor, /) -> tuple[str, tuple[int, ...], int]: ...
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
def put_along_axis(
    arr: Any,
    indices: Any,
    values: Any,
    axis: int,
    reduce: str,
    include_self: int,
    broadcast: int,
    propagate_nan: int,
    ordered: int,
    out: Any,
    /,
) -> Any: ...
def take_along_axis(arr: Any, indices: Any, axis: int, broadcast: int, out: Any, /) -> Any: ...
def check_array(array: Any, name: str, /) -> None: ...
def describe(array: Any, name: str, /) -> tuple[tuple[int, ...], str]: ...
def broadcast_shapes(shapes: tuple[tuple[int, ...], ...], /) -> tuple[int, ...]: ...
def broadcast_copy(x: Any, name: str, shape: tuple[int, ...], /) -> Any: ...
def call(
    op: str,
    inputs: dict[str, Any],
    attributes: dict[str, Any],
    outputs: dict[str, Any],
    as_bytes: bool,
    /,
) -> tuple[Any, ...]: ...
def call_on_list(op: str, arrays: tuple[Any, ...], /) -> list[Any]: ...
