"""oneDNN: an addition with the bias as a post-op, then the norm, with int8 by a scale."""

from ctypes import c_float

import torch

from bench.peers.contender import Prepared
from bench.peers.norm.problem import EPS, STEP, Problem
from bench.peers.onednn import SCALES, SOURCE, TARGET, TYPES, call, create, engine, memory, runner

# From dnnl_types.h.
ADD, INFERENCE = 0x1FFF0, 96
USE_SCALE, USE_SHIFT, RMS_NORM = 0x2, 0x4, 0x20
SECOND_SOURCE, WEIGHT, SHIFT, FIRST_POST_OP = 2, 51, 52, 32768


def prepare(problem: Problem) -> Prepared:
    dtype = "f32" if problem.x.dtype == torch.float32 else "bf16"
    x, residual, bias = (
        memory(t, dtype) for t in (problem.x, problem.residual, problem.bias[None])
    )
    h = memory(torch.zeros_like(problem.x), dtype)
    y = memory(
        torch.zeros_like(problem.x, dtype=torch.int8 if problem.codes else None),
        problem.codes or dtype,
    )

    after, options = create("post_ops_create"), create("primitive_attr_create")
    call("post_ops_append_binary", after, ADD, bias.layout)
    call("primitive_attr_set_post_ops", options, after)
    add = create(
        "binary_primitive_desc_create", engine(), ADD, x.layout, residual.layout, h.layout, options
    )
    terms = {SOURCE: x, SECOND_SOURCE: residual, FIRST_POST_OP | SECOND_SOURCE: bias, TARGET: h}

    options = create("primitive_attr_create")
    operands = {SOURCE: h, TARGET: y, WEIGHT: memory(problem.weight.float(), "f32")}
    if problem.centres:
        operands[SHIFT] = memory(problem.shift.float(), "f32")
    if problem.codes:
        call("primitive_attr_set_scales_mask", options, TARGET, 0)
        operands[TARGET | SCALES] = memory(torch.tensor([STEP]), "f32")
    flags = USE_SCALE | (USE_SHIFT if problem.centres else RMS_NORM)
    layouts = h.layout, y.layout, None, TYPES["f32"]
    norm = create(
        "layer_normalization_forward_primitive_desc_create_v2",
        engine(),
        INFERENCE,
        *layouts,
        c_float(EPS),
        flags,
        options,
    )
    return Prepared(
        runner((add, terms), (norm, operands)), lambda: problem.joined(y.tensor, h.tensor)
    )
