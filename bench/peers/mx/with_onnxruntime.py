"""ONNX Runtime has no MX operator, so a graph does the work.

The graph divides by the scales itself, because QuantizeLinear uses threads only under one scale.
It is given f32 for free, since there are no bf16 kernels, and its buffers are bound in advance."""

import torch

import mxkit
from bench.peers.contender import Prepared
from bench.peers.mx.problem import BLOCK, Problem
from bench.peers.runtimes import onnx_runner

GRAPH = """
<ir_version: 11, opset_import: ["" : 24]>
quantize (float[{blocks}, {block}] x) => ({element}[{blocks}, {block}] y, float[{blocks}, 1] power)
<int64[1] last = {{1}}, float ln2 = {{0.69314718}}, float two = {{2}}, float unit = {{{unit}}}>
{{
    magnitude = Abs(x)
    peak = ReduceMax(magnitude, last)
    ln = Log(peak)
    log2 = Div(ln, ln2)
    binade = Floor(log2)
    power = Pow(two, binade)
    scaled = Div(x, power)
    y = QuantizeLinear<output_dtype = {element_number}>(scaled, unit)
}}
"""
ELEMENTS = {"e4m3": ("float8e4m3fn", 2**-8), "e2m1": ("float4e2m1", 2**-2)}


def prepare(problem: Problem) -> Prepared:
    import onnx

    x = problem.x.float().view(-1, BLOCK)
    element, unit = ELEMENTS[problem.format]
    number = getattr(onnx.TensorProto, element.upper())
    text = GRAPH.format(
        blocks=len(x), block=BLOCK, element=element, element_number=number, unit=unit
    )
    runner = onnx_runner(text, problem.threads)

    q, power = mxkit.mx_quantize(torch.zeros_like(x), problem.format), torch.zeros(len(x), 1)
    bound = runner.io_binding()
    bound.bind_cpu_input("x", x.numpy())
    bound.bind_output("y", "cpu", 0, number, list(x.shape), q.data.data_ptr())
    bound.bind_output("power", "cpu", 0, onnx.TensorProto.FLOAT, [len(x), 1], power.data_ptr())

    def decode() -> torch.Tensor:
        q.scales = (power * unit).to(torch.float8_e8m0fnu)
        return mxkit.mx_dequantize(q).view_as(problem.x)

    return Prepared(lambda: runner.run_with_iobinding(bound), decode)
