"""Puts a call that works on memory into the autograd graph of PyTorch or of Paddle."""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from mxkit import _native
from mxkit._derivatives import Tape
from mxkit._frameworks import Array, framework_of
from mxkit._guards import refuse_given_output
from mxkit._tracing import kernels_for


def _is_tensor(array: Array | None, framework: str) -> bool:
    return framework_of(array) == framework


def _with_gaps(present: Sequence[bool], items: Sequence[Any], gap: Any = None) -> list[Any]:
    rest = iter(items)
    return [next(rest) if is_present else gap for is_present in present]


def _torch_kernels(tensors: Sequence[Any]) -> Any:
    """For a backward pass. The custom ops cost tens of microseconds, so they serve only what needs
    them: a tracer, a second derivative to refuse, and a subclass or a batch with no memory."""
    torch, present = sys.modules["torch"], [each for each in tensors if _is_tensor(each, "torch")]
    is_plain = (
        kernels_for(present[0]) is _native
        and not torch.is_grad_enabled()
        and all(type(each) in (torch.Tensor, torch.nn.Parameter) for each in present)
        and all(map(torch._C._has_storage, present))
    )
    return _native if is_plain else sys.modules["mxkit._traced"]


@functools.cache
def _function_of(name: str) -> Any:
    """Both frameworks' functions take and give only tensors of their own, with no gaps."""
    framework, is_torch = sys.modules[name], name == "torch"
    if is_torch:
        importlib.import_module("mxkit._traced")
    base: Any = framework.autograd.Function if is_torch else framework.autograd.PyLayer

    class Mxkit(base):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, run: Callable[[], Tape], given: list[bool], *inputs: Array) -> Any:
            tape = run()
            ctx.set_materialize_grads(False)
            ctx.run_backward, ctx.given = tape.backward, given
            ctx.has_output = [each is not None for each in tape.outputs]
            ctx.is_saved = [_is_tensor(each, name) for each in tape.saved]
            ctx.others = [None if _is_tensor(each, name) else each for each in tape.saved]
            ctx.save_for_backward(*(each for each in tape.saved if _is_tensor(each, name)))
            if not is_torch:
                ctx.needed = [not each.stop_gradient for each in inputs]
            return tuple(each for each in tape.outputs if each is not None)

        @staticmethod
        def backward(ctx: Any, *gradients: Array | None) -> tuple[Array | None, ...]:
            needed = _with_gaps(
                ctx.given, ctx.needs_input_grad[2:] if is_torch else ctx.needed, False
            )
            found: Sequence[Array | None] = [None] * len(needed)
            if any(needed) and any(each is not None for each in gradients):
                own = _with_gaps(
                    ctx.is_saved, ctx.saved_tensors if is_torch else ctx.saved_tensor()
                )
                saved = [b if a is None else a for a, b in zip(own, ctx.others, strict=True)]
                kernels = _torch_kernels([*gradients, *saved]) if is_torch else _native
                found = ctx.run_backward(
                    kernels, needed, _with_gaps(ctx.has_output, gradients), *saved
                )
            each = zip(found, needed, ctx.given, strict=True)
            results = tuple(g if need else None for g, need, is_given in each if is_given)
            return (None, None, *results) if is_torch else results

    return Mxkit


def record(
    forward: Callable[[], tuple[Sequence[Any], Tape]], inputs: Sequence[Array | None]
) -> tuple[Any, ...]:
    """Runs `forward` with gradients off, and returns its results. The first input is a tensor."""
    name = str(framework_of(inputs[0]))
    results: list[Any] = []
    outputs: list[Array] = []

    def run() -> Tape:
        own, tape = forward()
        results.extend(own)
        outputs.extend(each for each in tape.outputs if each is not None)
        return tape

    given = [_is_tensor(each, name) for each in inputs]
    linked = _function_of(name).apply(
        run, given, *(each for each in inputs if _is_tensor(each, name))
    )
    replacements = dict(zip(map(id, outputs), linked, strict=True))
    # Paddle keeps `run` for as long as the graph, which would then own its own results.
    returned = tuple(replacements.get(id(each), each) for each in results)
    results.clear()
    outputs.clear()
    return returned


def needs_gradient(array: Any) -> bool:
    name = framework_of(array)
    if name not in ("torch", "paddle") or not sys.modules[name].is_grad_enabled():
        return False
    return bool(array.requires_grad if name == "torch" else not array.stop_gradient)


def check_recordable(refusal: Exception, arguments: dict[str, Any], inputs: Sequence[str]) -> None:
    """For an eager call that met `refusal`. Under `record` no argument would be refused, so this
    raises unless only those inputs need a gradient, all in the framework of the first."""
    framework = framework_of(arguments[inputs[0]])
    if framework not in ("torch", "paddle"):
        raise refusal
    for name, argument in arguments.items():
        if not framework_of(argument):
            continue
        if name in ("out", "residual_out"):
            raise refuse_given_output(name)
        if name not in inputs or framework_of(argument) != framework:
            _native.check_array(argument, name)
