"""Refuses what a call would lose in silence, since it works on memory, out of a framework's sight.

A guard looks at one array: its gradient, its mask, its sign. A trace check looks for a framework
that is recording, and would keep the result but not the call.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

# (array, name, writable)
Guard: TypeAlias = Callable[[Any, str, bool], None]
# (array, name): whether the call's next array of that framework needs the check too.
TraceCheck: TypeAlias = Callable[[Any, str], bool]


def _needs_no_grad(name: str, framework: str) -> ValueError:
    return ValueError(
        f"{name} requires grad, and mxkit computes no gradients; pass {name}.detach(), or call "
        f"under {framework}.no_grad()"
    )


def _is_traced(name: str, tracer: str, advice: str) -> TypeError:
    return TypeError(f"{name} is being traced by {tracer}, which cannot see this call; {advice}")


def torch_guard(torch: Any) -> Guard:
    forward_ad = torch.autograd.forward_ad

    def guard(tensor: Any, name: str, writable: bool) -> None:
        if tensor.requires_grad or forward_ad._current_level >= 0:
            refuse_torch_gradients(torch, tensor, name)
        if tensor.is_neg():  # DLPack would drop the sign
            raise ValueError(f"{name} is a lazily negated view; pass {name}.resolve_neg()")
        if tensor.is_conj():
            raise ValueError(f"{name} is a lazily conjugated view; pass {name}.resolve_conj()")

    return guard


def refuse_torch_gradients(torch: Any, tensor: Any, name: str) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise _needs_no_grad(name, "torch")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise ValueError(
            f"{name} has a forward-mode tangent, and mxkit computes no gradients; pass "
            f"{name}.detach()"
        )


def torch_trace_check(torch: Any) -> TraceCheck:
    """PyTorch has no public way to ask these, which are all for the calling thread."""
    core = torch._C
    is_jit_tracing, dispatch_modes = core._is_tracing, core._len_torch_dispatch_stack
    has_function_mode = core._is_torch_function_mode_enabled
    is_included, pre_dispatch = (
        core._dispatch_tls_is_dispatch_key_included,
        core.DispatchKey.PreDispatch,
    )
    is_transforming = core._are_functorch_transforms_active

    def check(tensor: Any, name: str) -> bool:
        if is_jit_tracing():
            raise _is_traced(name, "torch.jit.trace", "use torch.compile or torch.export")
        # Tracing before dispatch has a stack of its own. Its function mode is quicker to ask for.
        if dispatch_modes() or (has_function_mode() and is_included(pre_dispatch)):
            raise _is_traced(
                name,
                "make_fx, torch.export or another dispatch mode",
                "use mxkit's own functions or torch.ops.mxkit, on PyTorch's tensors alone",
            )
        if not is_transforming():
            return False
        if core._functorch.is_functorch_wrapped_tensor(tensor):
            refuse_torch_gradients(torch, tensor, name)
            raise ValueError(
                f"{name} is being transformed by torch.func, and has no memory of its own; call "
                "mxkit outside vmap, grad, jvp and functionalize"
            )
        return True

    return check


def paddle_guard(paddle: Any) -> Guard:
    def guard(tensor: Any, name: str, writable: bool) -> None:
        if not tensor.stop_gradient and paddle.is_grad_enabled():
            raise _needs_no_grad(name, "paddle")

    return guard


def _in_static_graph(name: str) -> TypeError:
    return _is_traced(name, "a static graph of Paddle's", "use the ops of mxkit_paddle")


def refuse_static_value(value: Any, name: str, writable: bool) -> None:
    raise _in_static_graph(name)


def paddle_trace_check(paddle: Any) -> TraceCheck:
    def check(tensor: Any, name: str) -> bool:
        if not paddle.in_dynamic_mode():
            raise _in_static_graph(name)
        return False

    return check


def jax_guard(jax: Any) -> Guard:
    def guard(array: Any, name: str, writable: bool) -> None:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{name} is being traced; call mxkit outside jit, grad and vmap")
        if writable:
            raise ValueError(f"{name} is a JAX array, which is read-only; leave out `out`")

    return guard


def refuse_mask(array: Any, name: str, writable: bool) -> None:
    raise TypeError(f"{name} is a masked array, and mxkit has no masks; pass {name}.filled(value)")


def refuse_subclass(array: Any, name: str, writable: bool) -> None:
    raise TypeError(
        f"{name} has type {type(array).__name__}, which has its own rules for arithmetic that "
        "mxkit would pass over; convert it to a plain array"
    )
