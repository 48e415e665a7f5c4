"""mxkit's ops for Paddle's static graphs, with the signatures of mxkit.compat. Forward only.

Importing this builds ops.cpp against the mxkit that pkg-config finds, which is slow the first time.
The result is kept in Paddle's cache, or in PADDLE_EXTENSION_DIR.
"""

import shlex
import subprocess
import warnings
from pathlib import Path
from typing import Any, TypeAlias

import paddle
from paddle.utils import cpp_extension

Tensor: TypeAlias = Any  # or a value of a static graph


def _ask_pkg_config(question: str) -> list[str]:
    return shlex.split(subprocess.check_output(["pkg-config", question, "mxkit"], text=True))


_libs = _ask_pkg_config("--libs")
_ops = cpp_extension.load(
    name="mxkit_paddle_ops",
    sources=[str(Path(__file__).with_name("ops.cpp"))],
    extra_cxx_cflags=_ask_pkg_config("--cflags"),
    extra_ldflags=_libs + [f"-Wl,-rpath,{flag[2:]}" for flag in _libs if flag.startswith("-L")],
)


def _warn_of_bias(bias: Tensor | None, residual: Tensor | None) -> None:
    if bias is not None and residual is None:
        warnings.warn("bias is ignored without a residual, as it is in Paddle", stacklevel=3)


def _quant(scale: float, round_type: float, max: float, min: float) -> tuple[float, ...]:
    if round_type != int(round_type):
        raise ValueError(f"quant_round_type is {round_type}; it must be a whole number")
    return float(scale), int(round_type), float(max), float(min)


def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: float = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None]:
    _warn_of_bias(bias, residual)
    inputs = x, bias, residual, norm_weight, norm_bias
    quant = _quant(quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    out, h = _ops.mxkit_fused_rms_norm(*inputs, float(epsilon), begin_norm_axis, *quant)
    return out, None if residual is None else h


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: float = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    _warn_of_bias(bias, residual)
    inputs = x, bias, residual, norm_weight, norm_bias
    options = float(epsilon), float(residual_alpha), begin_norm_axis
    quant = _quant(quant_scale, quant_round_type, quant_max_bound, quant_min_bound)
    out, h, mean, variance = _ops.mxkit_fused_layer_norm(*inputs, *options, *quant)
    if residual is not None and norm_weight is None and norm_bias is None:
        return out, None, None, None
    return out, None if residual is None else h, mean, variance


def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Tensor | float,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    if isinstance(values, (int, float)):
        values = paddle.full([], values, arr.dtype)
    return _ops.mxkit_put_along_axis(arr, indices, values, axis, reduce, include_self, broadcast)


def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    return _ops.mxkit_take_along_axis(arr, indices, axis, broadcast)


def dynamic_mx_quant(
    x: Tensor,
    *,
    axis: int = -1,
    round_mode: str = "rint",
    dst_type: int = 40,
    blocksize: int = 32,
    scale_alg: int = 0,
    dst_type_max: float = 0.0,
    max_low_bound: float = 0.0,
) -> tuple[Tensor, Tensor]:
    bounds = float(dst_type_max), float(max_low_bound)
    y, mxscale = _ops.mxkit_dynamic_mx_quant(
        x, axis, round_mode, dst_type, blocksize, scale_alg, *bounds
    )
    return y, mxscale
