from collections.abc import Sequence
from typing import Any

from mxkit._mx import MxTensor

__version__: str

def set_num_threads(n: int | None) -> None: ...
def get_num_threads() -> int: ...
def mx_describe(q: MxTensor, /) -> tuple[tuple[int, ...], int]: ...
def mx_quantize(
    x: Any,
    format: str,
    axis: int,
    block_size: int | None,
    scale_layout: str,
    scale_rule: str,
    rounding: str,
    global_scale: Any,
    out: MxTensor | None,
    /,
) -> Sequence[Any]: ...
def mx_dequantize(q: MxTensor, dtype: str | None, out: Any, /) -> Any: ...
