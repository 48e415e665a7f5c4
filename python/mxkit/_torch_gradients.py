"""The derivatives of the ops in `torch.ops.mxkit`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mxkit import _derivatives
from mxkit._along_axis import Call
from mxkit._derivatives import NORM_INPUTS, Tape

Run = Callable[..., Any]
Arguments = dict[str, Any]
_REALS = torch.float64, torch.float32, torch.float16, torch.bfloat16


class Derivative(NamedTuple):
    inputs: tuple[str, ...]
    # Given a function that runs the op, and all of its arguments: its results, and their tape.
    forward: Callable[[Run, Arguments], tuple[tuple[Tensor, ...], Tape]]
    exists: Callable[[Arguments], bool]


def _has_kernel(tensor: Tensor) -> bool:
    return tensor.dtype in _REALS


def _fake_quantize(run: Run, given: Arguments) -> tuple[tuple[Tensor], Tape]:
    out = run(**given)
    return (out,), _derivatives.straight_through(out, given)


def _broadcast(run: Run, given: Arguments) -> tuple[tuple[Tensor], Tape]:
    out = run(**given)
    return (out,), _derivatives.of_broadcast([given["x"]], [out])


def _swiglu(run: Run, given: Arguments) -> tuple[tuple[Tensor, Tensor], Tape]:
    out, scales = run(**given)
    return (out, scales), _derivatives.of_swiglu(given, out)


def _gives_floats(given: Arguments) -> bool:
    """Codes have no derivative."""
    return (given["format"] is None or given["fake_quantize"]) and _has_kernel(given["x"])


SWIGLU = Derivative(("x", "up"), _swiglu, _gives_floats)
STRAIGHT_THROUGH = Derivative(("x",), _fake_quantize, lambda _: True)
BROADCAST = Derivative(("x",), _broadcast, lambda given: _has_kernel(given["x"]))


def along_axis_derivative(op: str | None = None) -> Derivative:
    """By default the op is named among the arguments."""

    def forward(run: Run, given: Arguments) -> tuple[tuple[Tensor], Tape]:
        call = Call.among(given, op or given["op"])
        operands = given["arr"], given["indices"], given.get("values")
        out = run(**given)
        return (out,), _derivatives.of_along_axis(call, *operands, out)

    return Derivative(("arr", "values"), forward, lambda given: _has_kernel(given["arr"]))


def norm_derivative(is_centred: bool) -> Derivative:
    def forward(run: Run, given: Arguments) -> tuple[tuple[Tensor, ...], Tape]:
        x, has_residual, has_bias = (
            given["x"],
            given["residual"] is not None,
            given["bias"] is not None,
        )
        more: Arguments = {"stats": True}
        if has_bias and not has_residual:
            # The op gives the sum only beside a residual, and this one changes nothing.
            more |= {"residual": x.new_full((), -0.0).expand(x.shape), "residual_alpha": 1.0}
        out, scales, *rest = run(**given | more)
        h, mean, inv_std = rest
        wanted = has_residual, given["stats"] and is_centred, given["stats"]
        own = [each if is_wanted else None for each, is_wanted in zip(rest, wanted, strict=True)]
        saved = h if has_residual or has_bias else x, mean if is_centred else None, inv_std
        results = (b.new_empty(0) if a is None else a for a, b in zip(own, rest, strict=True))
        return (out, scales, *results), _derivatives.of_norm(given, (out, *own, None), *saved)

    return Derivative(NORM_INPUTS, forward, _gives_floats)
