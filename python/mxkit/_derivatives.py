"""What each differentiable call keeps, and its backward pass, for PyTorch and Paddle alike.

Each function here makes the Tape of a call that has run. `_autograd.record` hands that on.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from mxkit import _along_axis, _native
from mxkit._frameworks import Array, framework_of
from mxkit._views import expand

Gradients = Sequence[Array | None]
NORM_INPUTS = "x", "residual", "bias", "weight", "norm_bias"  # in the order of their gradients


class Tape(NamedTuple):
    outputs: tuple[Array | None, ...]  # the results that take a gradient
    saved: tuple[Array | None, ...]
    # (kernels, needed, the outputs' gradients, *saved): those of the inputs, where `needed` says.
    # It holds no array itself, so that the framework can free them, and see them change.
    backward: Callable[..., Gradients]


def _zeros(like: Array, shape: Sequence[int]) -> Array:
    """It takes no memory, so it also stands for an operand of which only the shape matters."""
    return expand(like.new_zeros([]), "zeros", tuple(shape))


def _along_axis_backward(
    call: _along_axis.Call,
    shapes: list[Any],
    kernels: Any,
    needed: Sequence[bool],
    gradients: Gradients,
    indices: Array,
    *operands: Array,
) -> Gradients:
    (out_grad,) = gradients
    arr, values = operands or [each if each is None else _zeros(out_grad, each) for each in shapes]
    run = _along_axis.backward if kernels is _native else kernels.along_axis_grad
    if not call.adds_to_arr:
        return run(call, arr, indices, values, out_grad, (needed[0], needed[1]))
    values_grad = run(call, arr, indices, values, out_grad, (False, True))[1] if needed[1] else None
    return out_grad, values_grad


def of_along_axis(
    call: _along_axis.Call, arr: Array, indices: Array, values: Array | None, out: Array
) -> Tape:
    """For the inputs arr and values."""
    shapes = [arr.shape, None if values is None else values.shape]
    saved = (indices,) if call.is_linear else (indices, arr, values)
    return Tape((out,), saved, partial(_along_axis_backward, call, shapes))


def _broadcast_backward(
    shapes: list[Any], kernels: Any, needed: Sequence[bool], gradients: Gradients
) -> Gradients:
    return [
        kernels.broadcast_grad(x=_zeros(g, shape), out_grad=g) if need and g is not None else None
        for shape, need, g in zip(shapes, needed, gradients, strict=True)
    ]


def of_broadcast(inputs: Sequence[Array], outputs: Sequence[Array]) -> Tape:
    return Tape(tuple(outputs), (), partial(_broadcast_backward, [each.shape for each in inputs]))


def _turn_back(axis: int, signs: int, _: Any, __: Any, gradients: Gradients) -> Gradients:
    """The transform is orthogonal, so its transpose undoes it."""
    gradient: Array = gradients[0]
    framework = sys.modules[str(framework_of(gradient))]
    odd = [[(signs >> i & 1) + (i & j).bit_count() & 1 for i in range(16)] for j in range(16)]
    transpose = 0.25 - 0.5 * framework.asarray(odd, dtype=framework.float32)
    lines = gradient.moveaxis(axis, -1)
    runs = lines.to(framework.float32).reshape([math.prod(lines.shape) // 16, 16])
    return ((runs @ transpose.to(runs)).reshape(lines.shape).to(gradient.dtype).moveaxis(-1, axis),)


def straight_through(out: Array, options: dict[str, Any]) -> Tape:
    """For the input x of mx_fake_quantize."""
    if options.get("hadamard"):
        return Tape((out,), (), partial(_turn_back, options["axis"], options["hadamard_signs"]))
    return Tape((out,), (), lambda _, __, gradients: gradients)


def _through_statistics(
    h: Array, mean: Array | None, inv_std: Array, gradients: Gradients
) -> Array:
    """What the gradients of the statistics add to that of h. Few losses use those."""

    def spread(statistic: Array | None) -> Any:
        ones = [1] * (h.ndim - inv_std.ndim)
        return 0 if statistic is None else statistic.reshape([*inv_std.shape, *ones])

    of_mean, of_inv_std, of_variance = map(spread, gradients)
    slope = 2 * of_variance - spread(inv_std) ** 3 * of_inv_std
    deviations = h.to(inv_std.dtype) - spread(mean)
    return (of_mean + deviations * slope) / math.prod(h.shape[inv_std.ndim :])


def _norm_backward(
    options: dict[str, Any],
    layouts: list[Any],
    kernels: Any,
    needed: Sequence[bool],
    gradients: Gradients,
    h: Array,
    weight: Array | None,
    mean: Array | None,
    inv_std: Array,
) -> Gradients:
    out_grad, h_grad, *of_statistics = gradients
    if any(each is not None for each in of_statistics):
        more = _through_statistics(h, mean, inv_std, of_statistics)
        h_grad = (more if h_grad is None else h_grad.to(more.dtype) + more).to(h.dtype)
    shares = needed[1] and options["residual_alpha"] == 1  # x's gradient is the residual's
    wanted = needed[1] and not shares, *needed[2:]
    x_grad, residual_grad, *sums = (
        kernels.rms_norm_grad if mean is None else partial(kernels.layer_norm_grad, mean=mean)
    )(
        h=h,
        out_grad=_zeros(h, h.shape) if out_grad is None else out_grad,
        residual_out_grad=h_grad,
        weight=weight,
        inv_std=inv_std,
        **{f"{name}_grad": ... for name, w in zip(NORM_INPUTS[1:], wanted, strict=True) if w},
        **options,
    )
    for i, layout in enumerate(layouts):
        sums[i] = sums[i].reshape(layout[0]).to(layout[1]) if needed[2 + i] else None
    # The same object, and no view of it, or autograd would keep both as they are.
    return x_grad, x_grad if shares else residual_grad, *sums


def of_norm(
    arguments: dict[str, Any],
    outputs: tuple[Array | None, ...],
    h: Array,
    mean: Array | None,
    inv_std: Array,
) -> Tape:
    """For NORM_INPUTS. `outputs` are out, residual_out, mean, inv_std and variance, as far as the
    caller gets them."""
    options = {key: arguments[key] for key in ("begin_axis", "residual_alpha", "weight_offset")}
    rows = (arguments[name] for name in NORM_INPUTS[2:])
    layouts = [None if each is None else (each.shape, each.dtype) for each in rows]
    saved = h, arguments["weight"], mean, inv_std
    return Tape(outputs, saved, partial(_norm_backward, options, layouts))


def _swiglu_backward(
    options: dict[str, Any], kernels: Any, _: Any, gradients: Gradients, x: Array, up: Array | None
) -> Gradients:
    up_grad = None if up is None else ...
    found: Gradients = kernels.swiglu_grad(
        x=x, up=up, out_grad=gradients[0], up_grad=up_grad, **options
    )
    return found


def of_swiglu(arguments: dict[str, Any], out: Array) -> Tape:
    """For the inputs x and up."""
    keys = "activation", "alpha", "limit", "bias", "split_axis", "interleaved", "gate_first"
    backward = partial(_swiglu_backward, {key: arguments[key] for key in keys})
    return Tape((out,), (arguments["x"], arguments["up"]), backward)


def _sum_backward(
    alpha: float, layout: Any, kernels: Any, needed: Sequence[bool], gradients: Gradients
) -> Gradients:
    gradient: Array = gradients[0]
    if not needed[2]:
        return gradient, alpha * gradient, None
    shape, dtype = layout
    rows = gradient.reshape([-1, *shape]).to(dtype)
    return gradient, alpha * gradient, kernels.broadcast_grad(x=_zeros(rows, shape), out_grad=rows)


def of_sum(alpha: float, bias: Array | None, out: Array) -> Tape:
    """For the inputs x, residual and bias of a residual_add."""
    layout = None if bias is None else (bias.shape, bias.dtype)
    return Tape((out,), (), partial(_sum_backward, alpha, layout))
