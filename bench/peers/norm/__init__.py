"""The tables for the fused norms."""

from functools import partial

from torch import bfloat16, float32

from bench.peers.contender import Contender, Table
from bench.peers.norm import with_onednn, with_onnxruntime, with_torch
from bench.peers.norm.problem import Problem

HEADING = """\
## Fused norms

Each computes `h = x + residual + bias` and its norm, and writes both. oneDNN takes two primitives.
ONNX Runtime takes one node, and a second for int8; it has no bf16 kernels, and gets f16 instead.
Neither has MX, for which PyTorch uses torchao.
"""

WITH_MX = (
    Contender("mxkit", "mxkit", with_torch.ours, is_peer=False),
    Contender("mxkit, with out=", "mxkit", with_torch.ours_into_out, is_peer=False),
    Contender("PyTorch, compiled", "torch", with_torch.torch_compiled),
    Contender("PyTorch, eager", "torch", with_torch.torch_eager),
)
ALL = (
    *WITH_MX,
    Contender("oneDNN", "onednn", with_onednn.prepare),
    Contender("ONNX Runtime", "onnxruntime", with_onnxruntime.prepare),
)

RMS_TO_MXFP8 = Table(
    "RMSNorm, bf16 to MXFP8", WITH_MX, partial(Problem, False, bfloat16, "mxfp8"), 0.02
)
TABLES = (
    Table("RMSNorm, bf16", ALL, partial(Problem, False, bfloat16, None), 0.005),
    Table("LayerNorm, bf16", ALL, partial(Problem, True, bfloat16, None), 0.005),
    Table("RMSNorm, bf16 to int8", ALL, partial(Problem, False, bfloat16, "int8"), 0.012),
    Table("LayerNorm, bf16 to int8", ALL, partial(Problem, True, bfloat16, "int8"), 0.012),
    Table("RMSNorm, f32", ALL, partial(Problem, False, float32, None), 1e-5),
    Table("LayerNorm, f32", ALL, partial(Problem, True, float32, None), 1e-5),
    RMS_TO_MXFP8,
)
