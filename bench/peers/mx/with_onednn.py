"""oneDNN's reorder with dynamic MX scales."""

import torch

import mxkit
from bench.peers.contender import Prepared
from bench.peers.mx.problem import BLOCK, Problem
from bench.peers.onednn import (
    SCALES,
    SOURCE,
    TARGET,
    TYPES,
    call,
    create,
    dims,
    engine,
    memory,
    runner,
)

DYNAMIC_MX = 2  # from dnnl_types.h


def prepare(problem: Problem) -> Prepared:
    x, q = problem.x, mxkit.mx_quantize(torch.zeros_like(problem.x), problem.format)
    source, target = memory(x, "bf16"), memory(q.data, problem.format, x.shape)
    options, groups = create("primitive_attr_create"), dims(1, BLOCK)
    call(
        "primitive_attr_set_scales_v3", options, TARGET, 3, 2, groups, TYPES["e8m0"], 0, DYNAMIC_MX
    )
    try:
        plan = create(
            "reorder_primitive_desc_create",
            source.layout,
            engine(),
            target.layout,
            engine(),
            options,
        )
    except RuntimeError as error:
        raise RuntimeError(f"it refuses dynamic MX scales ({error})") from None
    operands = {SOURCE: source, TARGET: target, TARGET | SCALES: memory(q.scales, "e8m0")}
    return Prepared(runner((plan, operands)), lambda: mxkit.mx_dequantize(q))
