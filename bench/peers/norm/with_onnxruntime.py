"""ONNX Runtime's fused skip norms. It has no bf16 kernels, so it gets f16 instead."""

import torch

from bench.peers.contender import COLUMNS, Prepared
from bench.peers.norm.problem import EPS, STEP, Problem
from bench.peers.runtimes import onnx_runner

GRAPH = """
<ir_version: 11, opset_import: ["" : 24, "com.microsoft" : 1]>
fused ({T}[{shape}] x, {T}[{shape}] residual) => ({codes}[{shape}] out, {T}[{shape}] h)
<{parameters}>
{{
    {y}, "", "", h = com.microsoft.{norm}<epsilon = {eps:f}>(x, residual, {names})
    {quantize}
}}
"""
ONNX_TYPES = {torch.float32: ("float", 1), torch.int8: ("int8", 3), torch.float16: ("float16", 10)}


def _constant(name: str, tensor: torch.Tensor) -> str:
    """The text format gives f16 by its bits."""
    values = (tensor.view(torch.uint16) if tensor.dtype == torch.float16 else tensor).flatten()
    shape = f"[{len(values)}]" if tensor.ndim else ""
    return f"{ONNX_TYPES[tensor.dtype][0]}{shape} {name} = {{{str(values.tolist())[1:-1]}}}"


def prepare(problem: Problem) -> Prepared:
    dtype = torch.float32 if problem.x.dtype == torch.float32 else torch.float16
    x, residual = problem.x.to(dtype), problem.residual.to(dtype)
    h, out = torch.zeros_like(x), torch.zeros_like(x, dtype=torch.int8 if problem.codes else dtype)
    given = {"weight": problem.weight, "shift": problem.shift, "bias": problem.bias}
    parameters = {name: tensor for name, tensor in given.items() if tensor is not None}
    constants = parameters | {"step": torch.tensor(STEP)}
    text = GRAPH.format(
        T=ONNX_TYPES[dtype][0],
        codes=ONNX_TYPES[out.dtype][0],
        shape=f"{len(x)}, {COLUMNS}",
        parameters=", ".join(_constant(name, t.to(dtype)) for name, t in constants.items()),
        names=", ".join(parameters),
        norm="SkipLayerNormalization" if problem.centres else "SkipSimplifiedLayerNormalization",
        eps=EPS,
        y="y" if problem.codes else "out",
        quantize="out = QuantizeLinear<output_dtype = 3>(y, step)" if problem.codes else "",
    )
    runner = onnx_runner(text, problem.threads)
    bound, tensors = runner.io_binding(), {"x": x, "residual": residual, "out": out, "h": h}
    for name, tensor in tensors.items():
        bind = bound.bind_input if name in ("x", "residual") else bound.bind_output
        bind(name, "cpu", 0, ONNX_TYPES[tensor.dtype][1], list(x.shape), tensor.data_ptr())
    return Prepared(
        lambda: runner.run_with_iobinding(bound), lambda: problem.joined(tensors["out"], h)
    )
